"""Serve every flow as the deployment `<flow>/deadpan`. `deadpan up` runs this."""

from prefect import serve

from deadpan.pipeline.flow_run import deployment_settings
from flows.retrain import retrain
from flows.studies import ablation, experiments
from flows.synthesize import synthesize
from flows.train import data, detector, train

if __name__ == "__main__":
    settings = deployment_settings()
    by_hand = [each.to_deployment("deadpan") for each in (train, detector, data, synthesize, experiments, ablation)]
    scheduled = retrain.to_deployment("deadpan", cron=settings["cron"] if settings["scheduled"] else None)
    serve(*by_hand, scheduled, query_seconds=2, print_starting_message=False)  # type: ignore[arg-type]
