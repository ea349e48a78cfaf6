# A shop's agent that other companies' assistants may call, and that acts on an
# account as far as its owner allows. README.md shows how to run it.

public_url: ${PUBLIC_URL:-http://127.0.0.1:8080}

models:
  main: {provider: demo} # A script, which knows "Refund order 1001".

tools:
  list_orders:
    kind: read
    description: List the customer's orders.
    roles: ["scope:orders:read"]
    http:
      url: ${SHOP_URL:-http://127.0.0.1:9000}/list_orders
      bind: {customer: actor.id} # The account that logged in. The model cannot choose it.
  refund:
    description: Refund one order.
    roles: ["scope:orders:refund"]
    input:
      type: object
      properties: {order: {type: string}}
      required: [order]
    http:
      url: ${SHOP_URL:-http://127.0.0.1:9000}/refund
      bind: {customer: actor.id}

agents:
  support:
    model: main
    instructions: You help one customer with their orders.
    tools: [list_orders, refund]
    a2a: {profile: pact}

pact:
  audience: example-provider
  keys: ["${PACT_KEY}"]
  personal_agents:
    - issuer: ${ASSISTANT_URL:-http://127.0.0.1:9001}
      jwks_uri: ${ASSISTANT_URL:-http://127.0.0.1:9001}/jwks.json
  brands:
    support:
      name: Example Shop
      scopes:
        orders:read: Look up your orders and their status
        orders:refund: Refund an order to your original payment method
      login:
        issuer: ${LOGIN_URL:-http://127.0.0.1:9000}
        jwks_uri: ${LOGIN_URL:-http://127.0.0.1:9000}/jwks.json
        assertion: {url: "${LOGIN_URL:-http://127.0.0.1:9000}/login"}

auth:
  api_keys: # The shop's back office, which lists and revokes grants.
    - {key: "${ADMIN_KEY}", actor: back-office, roles: [admin]}
