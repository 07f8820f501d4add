name: calculate
description: Work out a sum.
risk: read
parameters:
  type: object
  properties:
    expression: {type: string}
  required: [expression]
