name: search_direct_flight
description: Find the direct flights of a day.
risk: read
parameters: {$ref: "_shared.yaml#/$defs/Route"}
returns:
  type: array
  items: {$ref: "_shared.yaml#/$defs/Offer"}
