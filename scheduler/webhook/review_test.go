package webhook_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"gpushare.io/gpushare/scheduler/webhook"
)

func review(t *testing.T, object, old any) (request admission.Request) {
	t.Helper()
	var err error
	request.Operation = admissionv1.Create
	if request.Object.Raw, err = json.Marshal(object); old != nil && err == nil {
		request.Operation = admissionv1.Update
		request.OldObject.Raw, err = json.Marshal(old)
	}
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func validator(quotas ...corev1.ResourceQuota) webhook.Validator {
	return webhook.Validator{Quotas: func(context.Context, string) ([]corev1.ResourceQuota, error) { return quotas, nil }}
}

// expectVerdict wants a refusal with that phrase, or admission if there is none.
func expectVerdict(t *testing.T, response admission.Response, refusal string) {
	t.Helper()
	if response.Allowed != (refusal == "") || !strings.Contains(response.Result.Message, refusal) {
		t.Errorf("Allowed: %t, with %q; want the refusal %q", response.Allowed, response.Result.Message, refusal)
	}
}
