name: "ExampleServer"
url: "https://api.github.com/graphql"
token_command: "gh auth token"
