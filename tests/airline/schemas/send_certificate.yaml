name: send_certificate
description: Give a user a certificate as compensation.
risk: write
parameters:
  type: object
  properties:
    user_id: {type: string}
    amount: {type: number}
  required: [user_id, amount]
facts:
  user: {tool: get_user_details, arguments: {user_id: args.user_id}}
  reservations:
    tool: get_reservation_details
    each: facts.user.reservations
    arguments: {reservation_id: item}
checks:
  # Compensation: 100 dollars a passenger for a cancelled flight, and 50 for a delayed one. Booking:
  # a reservation has up to five passengers.
  - name: possible_amount
    require: "[1, 2, 3, 4, 5].exists(n, args.amount in [50 * n, 100 * n])"
    message: A certificate is 50 or 100 dollars for each passenger.
  # Compensation: it is only for silver and gold members, insured trips and business class, and goes
  # by the passengers of the reservation. The call does not say which one, so any may justify it.
  - name: entitled
    require: >-
      facts.reservations.exists(r,
        (facts.user.membership != 'regular' || r.insurance == 'yes' || r.cabin == 'business')
        && args.amount in [50 * size(r.passengers), 100 * size(r.passengers)])
    message: None of this user's reservations entitles them to that amount.
