//! Redirects, limits and the wording of errors.

use mcpweave_http_client::{Error, HttpClient, Url};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

/// A server that answers `/` with `head`, and every other path with 200. Each body is `hello`.
async fn serve(head: String) -> Url {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut lines = BufReader::new(&mut socket).lines();
            let is_root = lines.next_line().await.unwrap().unwrap().starts_with("GET / ");
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let head = if is_root { &head } else { "200 OK" };
            let reply =
                format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: 5\r\n\r\nhello");
            socket.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn only_a_redirect_within_the_origin_is_followed() {
    let elsewhere = serve("200 OK".into()).await;
    for (status, location, is_followed) in [
        (307, "/next", true),
        (308, "/next", true),
        (301, "/next", true),
        (301, elsewhere.as_str(), false),
        (307, elsewhere.as_str(), false),
        (307, "/", false),
    ] {
        let url = serve(format!("{status} Moved\r\nlocation: {location}")).await;
        let outcome = HttpClient::get(&url, 100).await;
        assert_eq!(outcome.is_ok(), is_followed, "{status} to {location}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_body_may_have_as_many_bytes_as_the_limit_and_no_more() {
    let url = serve("200 OK".into()).await;
    assert_eq!(HttpClient::get(&url, 5).await.unwrap(), "hello");
    assert!(matches!(HttpClient::get(&url, 4).await, Err(Error::TooLarge(4))));
}

#[tokio::test]
async fn an_error_names_the_origin_and_not_the_rest_of_the_url() {
    // A socket that is bound and does not listen refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    let url = format!("{origin}/mcp?key=hunter2").parse().unwrap();

    let error = HttpClient::get(&url, 5).await.unwrap_err().to_string();

    assert!(error.contains(&origin) && !error.contains("hunter2"), "{error}");
}
