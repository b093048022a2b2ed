package webhook

import (
	"encoding/json"
	"errors"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// decode returns the object under review and, for an update, the object as it was.
func decode[T any](review admission.Request) (object, old *T, err error) {
	object = new(T)
	err = json.Unmarshal(review.Object.Raw, object)
	if review.Operation == admissionv1.Update {
		old = new(T)
		err = errors.Join(err, json.Unmarshal(review.OldObject.Raw, old))
	}
	return object, old, err
}

func verdict(err error) admission.Response {
	if err != nil {
		return admission.Denied(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return admission.Allowed("")
}
