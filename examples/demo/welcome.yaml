name: welcome
description: Takes a ticket, and greets its holder once a person has agreed.
params: { name: world }
steps:
  - { id: ticket, server: tickets, tool: take }
  - { id: agree, type: checkpoint }
  - { id: greet, server: greeter, tool: greet, args: { name: $params.name } }
