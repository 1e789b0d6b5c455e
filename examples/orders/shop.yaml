openapi: 3.1.0
info: { title: Shop, version: "1" }
servers: [{ url: "https://shop.example.com/v2" }]
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List orders
      parameters:
        - { name: state, in: query, schema: { type: string, enum: [late, shipped] } }
      responses:
        200: { description: The orders }
  /orders/{id}:
    delete:
      operationId: cancelOrder
      summary: Cancel an order
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        204: { description: It is cancelled }
