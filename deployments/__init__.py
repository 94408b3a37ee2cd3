"""Deployments, schedules and work pools, and the servers that `ke up` starts for them."""
