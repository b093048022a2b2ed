//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const (
	monitoringDir     = "deployments/helm/gpushare/monitoring"
	prometheusAddress = "127.0.0.1:9090"
)

func TestPrometheusAnswersTheDashboardAndRaisesAlerts(t *testing.T) {
	t.Parallel()
	startPrometheus(t)
	ns := NewNamespace(t, local)
	ns.Create(Pod("greedy").Share(10).Simgpu("alloc 1Gi alloc 9Gi busy 100 0"))
	workload := fmt.Sprintf(`namespace=%q, pod="greedy", container="main"`, ns.Name)

	t.Run("pod names the workload, not the agent", func(t *testing.T) {
		awaitSeries(t, `gpushare_container_share{`+workload+`, node=~"node[12]"} == 10`)
	})
	t.Run("both agents and both schedulers are up", func(t *testing.T) {
		awaitSeries(t, `count(sum by (component) (up{job="gpushare"}) == 2) == 2`)
	})
	t.Run("a denial raises its alert, and nothing grave is brewing", func(t *testing.T) {
		awaitSeries(t, `ALERTS{alertname="GPUShareMemoryDenied", alertstate="firing", `+workload+`}`)
		awaitSeries(t, `absent(ALERTS{severity="critical"})`)
		awaitSeries(t, `prometheus_rule_evaluation_failures_total == 0`)
	})
	t.Run("every query of the dashboard has data", func(t *testing.T) {
		for _, query := range dashboardQueries(t) {
			awaitSeries(t, query)
		}
	})
	t.Run("every metric is in the reference, and named for its type", func(t *testing.T) {
		var metadata map[string][]struct{ Type string }
		must.Succeed(t, askPrometheus(t.Context(), "metadata", &metadata))
		reference := readFromCheckout(t, "docs/metrics.md")
		for name, kinds := range metadata {
			if !strings.HasPrefix(name, "gpushare_") {
				continue
			}
			if !strings.Contains(reference, "`"+name+"`") && !strings.Contains(reference, "`"+name+"{") {
				t.Errorf("docs/metrics.md lacks %s: list its collector in test/metrics, and run `make metrics-doc`", name)
			}
			if kind := kinds[0].Type; (kind == "counter") != strings.HasSuffix(name, "_total") || (kind == "histogram") != strings.HasSuffix(name, "_duration_seconds") {
				t.Errorf("%s is a %s", name, kind)
			}
		}
	})
}

// startPrometheus adds to the shipped scrape configuration only credentials, and a job for Prometheus itself.
func startPrometheus(t *testing.T) {
	var shipped struct {
		Jobs []map[string]any `json:"scrape_configs"`
	}
	must.Succeed(t, yaml.Unmarshal([]byte(readFromCheckout(t, monitoringDir+"/scrape.yaml")), &shipped))
	job := shipped.Jobs[0]
	job["kubernetes_sd_configs"].([]any)[0].(map[string]any)["kubeconfig_file"] = "/run/cluster/pki/admin.kubeconfig"
	token, err := local.MetricsToken(t.Context(), &schedulerReplicas(t)[0])
	must.Succeed(t, err)
	if token != "" {
		job["authorization"] = map[string]string{"credentials": token}
	}
	config, err := yaml.Marshal(map[string]any{
		"global":         map[string]string{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files":     []string{"alerts.yaml"},
		"scrape_configs": []any{job, map[string]any{"job_name": "self", "static_configs": []any{map[string][]string{"targets": {prometheusAddress}}}}},
	})
	must.Succeed(t, err)

	m := local.ControlPlane
	must.Succeed(t, os.WriteFile(m.Path("/run/prometheus.yaml"), config, 0o600))
	must.Succeed(t, os.WriteFile(m.Path("/run/alerts.yaml"), []byte(readFromCheckout(t, monitoringDir+"/alerts.yaml")), 0o600))
	must.Succeed(t, m.StartService("prometheus", "prometheus", "--config.file=/run/prometheus.yaml",
		"--storage.tsdb.path=/var/lib/prometheus-data", "--web.listen-address="+prometheusAddress))
	t.Cleanup(func() { must.Succeed(t, m.StopService(context.Background(), "prometheus")) })
}

// dashboardQueries fills in variables as Grafana does for "All".
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
	}
	must.Succeed(t, json.Unmarshal([]byte(readFromCheckout(t, monitoringDir+"/dashboard.json")), &dashboard))
	values := []string{"$__rate_interval", "1m"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			values = append(values, "$"+variable.Name, variable.AllValue)
			metric, label, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ")"), ", ")
			queries = append(queries, fmt.Sprintf(`%s{%s!=""}`, metric, label))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer(values...).Replace(target.Expr))
		}
	}
	if !slices.ContainsFunc(queries, func(query string) bool { return strings.Contains(query, "[1m]") }) {
		t.Fatalf("The dashboard's panels were not read: %q", queries)
	}
	return queries
}

func awaitSeries(t *testing.T, query string) {
	t.Helper()
	Eventually(t, query, func(ctx context.Context) error {
		var data struct{ Result []any }
		if err := askPrometheus(ctx, "query?query="+url.QueryEscape(query), &data); err != nil || len(data.Result) > 0 {
			return err
		}
		return errors.New("no series")
	})
}

func askPrometheus(ctx context.Context, path string, data any) error {
	_, body, err := local.Get(ctx, "http://"+prometheusAddress+"/api/v1/"+path, "")
	if err != nil {
		return err
	}
	answer := struct {
		Status string
		Data   any
	}{Data: data}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || answer.Status != "success" {
		return errors.Join(errors.New(body), err)
	}
	return nil
}

func readFromCheckout(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(local.Checkout, path))
	must.Succeed(t, err)
	return string(data)
}
