mcpServers:
  tracker:
    graphql: tracker
  chat:
    command: mcpweave-fixture
    args: [chat.json]

workflows:
  - name: announce
    description: Posts a line to the team's chat for each open issue that has many votes.
    params: { label: bug, votes: 10 }
    steps:
      - id: find
        server: tracker
        tool: issues
        args: { label: $params.label }
        retry: 2
      - id: post
        server: chat
        tool: post
        for_each: $steps.find.result.data.issues
        when: { greater: [$item.votes, $params.votes] }
        args: { text: "#${item.number} ${item.title} (${item.votes} votes)" }
    outputs:
      posted: $steps.post.result

composites:
  - name: triage
    description: Reads the tracker, and tells the team what matters.
    upstreams:
      - { key: tracker, service: tracker }
      - { key: chat, service: chat }
    tools:
      - { upstream: tracker, tool: issues }
      # It holds for the workflow's steps too, so nothing is posted anywhere else.
      - { upstream: chat, tool: post, alias: tell_team, arguments: { channel: triage } }
    workflows: [announce]
    prompt: You triage issues. Look at them before you announce any.
