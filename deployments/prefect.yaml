# Every flow on two process work pools: those that train on ke-gpu, the rest on ke-any.
# Workers have KE Flows installed, so they pull no code. docs/operating.md has the set-up.
name: ke-flows
pull: []

deployments:
  - {name: train, entrypoint: flows.run.ke_run, work_pool: {name: ke-gpu}}
  - {name: recommend, entrypoint: flows.recommend.ke_recommend, work_pool: {name: ke-gpu}}
  - {name: reader, entrypoint: flows.reader.ke_reader, work_pool: {name: ke-gpu}}
  - {name: sweep, entrypoint: flows.sweep.ke_sweep, work_pool: {name: ke-gpu}}
  - {name: update, entrypoint: flows.update.ke_update, work_pool: {name: ke-gpu}}
  - {name: refresh, entrypoint: flows.nightly.ke_nightly, work_pool: {name: ke-gpu}}
  - {name: on-ke-gpu, entrypoint: flows.adapt.ke_adapt, work_pool: {name: ke-gpu}}
  - {name: roll-back, entrypoint: flows.upkeep.ke_rollback, work_pool: {name: ke-any}}
  - {name: clean, entrypoint: flows.upkeep.ke_clean, work_pool: {name: ke-any}}
