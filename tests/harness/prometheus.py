"""A real Prometheus server with the rules of deploy/. Start it inside containers.own_network()."""

import json
import time
import urllib.error
import urllib.parse

from harness import TIMEOUT, start
from harness.containers import DEPLOY, Manifest, yaml
from harness.serving import OPENER, Metrics


class Prometheus:
    """With the configuration of deploy/, but faster, and told of its targets: there is no cluster to ask."""

    def __init__(self, folder, collectors, kube_state_metrics=None, address="127.0.0.1:9090"):
        self.address = address
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["kubernetes_sd_configs"]
        port = {"__meta_kubernetes_pod_container_port_name": Manifest("daemonset").container["ports"][0]["name"]}
        job["static_configs"] = [{"targets": [target], "labels": {**port, "__meta_kubernetes_pod_node_name": node}} for node, target in collectors.items()]
        if kube_state_metrics:
            config["scrape_configs"].append({"job_name": "kube-state-metrics", "static_configs": [{"targets": [kube_state_metrics]}]})
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
        with open(folder / "log", "w") as log:
            start("prometheus", *flags, stderr=log)

    def get(self, path, **parameters):
        return json.load(OPENER.open(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", timeout=TIMEOUT))["data"]

    def query(self, expression):
        return [(row["metric"], float(row["value"][1])) for row in self.get("query", query=expression)["result"]]

    def scrape(self):
        """All that it holds of the collectors' metrics, in the form of a scrape."""
        metrics = Metrics("")
        for labels, value in self.query_until('{job="hookline", __name__=~"hookline_.*"}'):
            metrics.samples.append((labels.pop("__name__"), labels, value))
        return metrics

    def query_until(self, expression, condition=bool):
        deadline, result = time.monotonic() + 60, "no answer"
        while True:
            try:
                if condition(result := self.query(expression)):
                    return result
            except urllib.error.URLError as error:  # refused or 503, while it starts
                assert getattr(error, "code", 503) == 503, (expression, error.read())
            assert time.monotonic() < deadline, (expression, result)
            time.sleep(0.05)
