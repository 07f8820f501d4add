name: list_all_airports
description: List the airports.
risk: read
parameters: {type: object}
