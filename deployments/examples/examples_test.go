package examples

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"gpushare.io/gpushare/api"
)

// templatesIn finds the pod templates of any kind of object. Limits that stand alone become a template of their own.
func templatesIn(value any) (templates []any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			templates = append(templates, templatesIn(item)...)
		}
	case map[string]any:
		if spec, ok := value["spec"].(map[string]any); ok && spec["containers"] != nil {
			return []any{map[string]any{"metadata": value["metadata"], "spec": spec}}
		}
		for key, field := range value {
			if key == "limits" || key == "extra_resource_limits" {
				container := map[string]any{"name": key, "resources": map[string]any{"limits": field}}
				field = map[string]any{"spec": map[string]any{"containers": []any{container}}}
			}
			templates = append(templates, templatesIn(field)...)
		}
	}
	return templates
}

// admit judges a template as the webhook would in a namespace with those labels, and reports whether it gets a share.
func admit(template any, namespaceLabels map[string]string) (bool, error) {
	var pod corev1.PodTemplateSpec
	text, err := json.Marshal(template)
	if err := errors.Join(err, yaml.UnmarshalStrict(text, &pod)); err != nil {
		return false, err
	}
	if _, err := api.ConvertIn(namespaceLabels, &pod.ObjectMeta, &pod.Spec); err != nil {
		return false, err
	}
	request, err := api.ValidatePod(pod.Annotations, &pod.Spec)
	return len(request.Containers) > 0, errors.Join(err, api.ValidateGang(&pod))
}

func TestExamplesPassAdmission(t *testing.T) {
	wantShares := map[string]int{"vllm.yaml": 1, "jupyterhub-values.yaml": 2, "kubeflow-trainer.yaml": 1, "kuberay.yaml": 1, "kueue.yaml": 1}
	files, err := filepath.Glob("*.yaml")
	if err != nil {
		t.Fatal(err)
	}
	shares := map[string]int{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		labels := map[string]string{}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var object any
			var head corev1.Namespace
			if err := yaml.UnmarshalStrict([]byte(document), &object); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			if yaml.Unmarshal([]byte(document), &head) == nil && head.Kind == "Namespace" {
				maps.Copy(labels, head.Labels)
			}
			for _, template := range templatesIn(object) {
				if hasShare, err := admit(template, labels); err != nil {
					t.Errorf("%s: %v", file, err)
				} else if hasShare {
					shares[file]++
				}
			}
		}
	}
	for file, want := range wantShares {
		if shares[file] != want {
			t.Errorf("%s has %d templates that get a share, want %d", file, shares[file], want)
		}
	}
}
