name: transfer_to_human_agents
description: Hand the user over to a person.
risk: write
parameters:
  type: object
  properties:
    summary: {type: string}
  required: [summary]
