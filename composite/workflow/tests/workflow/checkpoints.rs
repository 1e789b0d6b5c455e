use mcpweave_registry_core::{CallContext, Object};
use mcpweave_workflow::End;

use crate::support::engine;

#[tokio::test(start_paused = true)]
async fn a_run_continues_after_its_checkpoint_and_no_step_runs_twice() {
    let (mut engine, servers) = engine();
    let steps = "[{id: x, server: a, tool: echo, type: checkpoint}, {id: y, server: a, tool: fail}, {id: z, server: a, tool: echo}]";
    engine.add_workflow(format!("name: w\nsteps: {steps}")).unwrap();
    let mut run = engine.start("w", Object::new(), &CallContext::new()).unwrap();

    assert!(matches!(run.proceed().await, End::Paused));
    assert_eq!(servers.calls(), ["echo"]);
    for _ in 0..2 {
        assert!(matches!(run.proceed().await, End::Failed(_)));
        assert_eq!(servers.calls(), ["echo", "fail"]);
    }
}
