about: When the search stalls for a tenth of its budget, a strategist rewrites the policy's settings.
omits: The strategist rewrites settings, not the policy's code, and strategies are not scored.
policy: {name: population}
roles: {strategist: true}
conversation: 1
