//! Serves calls as tasks.
//!
//! A call becomes a task when its connection reports that the server has made one. The call then goes
//! on in the background, and the client gets an id of ours. So the deferred result takes the same
//! path as a direct one, and a client's requests about the task never reach the server.

mod channel;
mod headers;
mod requests;
mod table;
mod task;

use self::task::Task;
pub(super) use self::{
    channel::TaskChannel,
    requests::TaskRequest,
    table::{Call, TaskTable},
    task::Owner,
};
