mcpServers:
  shop:
    openapi: shop.yaml
    base_url: ${SHOP_URL}
  crm:
    graphql: crm
  chat:
    command: mcpweave-fixture
    args: [../triage/chat.json]

workflows:
  - name: escalate
    description: Tells the support channel about the first late order, with its customer's plan.
    steps:
      - id: late
        server: shop
        tool: listOrders
        args: { state: late }
      - id: who
        server: crm
        tool: customer
        args: { id: $steps.late.result.0.customer }
      - id: post
        server: chat
        tool: post
        args:
          channel: support
          text: Order ${steps.late.result.0.id} of a ${steps.who.result.data.customer.plan} customer is late
    outputs:
      posted: $steps.post.result
