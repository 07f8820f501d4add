name: think
description: Note a thought.
risk: read
parameters:
  type: object
  properties:
    thought: {type: string}
  required: [thought]
