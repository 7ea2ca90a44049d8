# Deploys the flows to a work pool on an existing server: prefect deploy --all
# The pool's workers need deadpan, and this workspace at the same path.
name: deadpan

build:
  - deadpan.pipeline.flow_run.deployment_settings:
      id: workspace

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ workspace.root }}"

definitions:
  common: &common
    name: deadpan
    work_pool:
      name: deadpan

deployments:
  - {<<: *common, entrypoint: "flows/train.py:train"}
  - {<<: *common, entrypoint: "flows/train.py:detector"}
  - {<<: *common, entrypoint: "flows/train.py:data"}
  - {<<: *common, entrypoint: "flows/synthesize.py:synthesize"}
  - {<<: *common, entrypoint: "flows/studies.py:experiments"}
  - {<<: *common, entrypoint: "flows/studies.py:ablation"}
  - <<: *common
    entrypoint: flows/retrain.py:retrain
    schedules:
      - cron: "{{ workspace.cron }}"
        active: "{{ workspace.scheduled }}"
