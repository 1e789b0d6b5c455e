mcpServers:
  greeter: {command: mcpweave-fixture, args: [greeter.json]}
