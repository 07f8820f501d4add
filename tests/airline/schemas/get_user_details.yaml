name: get_user_details
description: Read a user's profile.
risk: read
parameters:
  type: object
  properties:
    user_id: {type: string}
  required: [user_id]
returns:
  type: object
  properties:
    membership: {enum: [regular, silver, gold]}
    reservations: {type: array, items: {type: string}}
    payment_methods: {type: object}
  required: [membership, reservations, payment_methods]
