name: search_onestop_flight
description: Find the pairs of connecting flights of a day.
risk: read
parameters: {$ref: "_shared.yaml#/$defs/Route"}
returns:
  type: array
  items:
    type: array
    items: {$ref: "_shared.yaml#/$defs/Offer"}
