name: desk
description: What an agent at the front desk needs.
budget: 600
upstreams:
  - { key: greeter, service: greeter }
  - { key: tickets, service: tickets }
tools:
  - { upstream: greeter, tool: greet }
workflows: [welcome]
