package api_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
)

// limitsOf leaves out the amounts that are zero.
func limitsOf(exponent int8, amounts map[string]int64) *corev1.PodSpec {
	spec := specWith(nil)
	for name, amount := range amounts {
		if amount != 0 {
			spec.Containers[0].Resources.Limits[corev1.ResourceName(name)] = *resource.NewScaledQuantity(amount, resource.Scale(exponent))
		}
	}
	return spec
}

func FuzzAcceptedRequestIsWhatWasAsked(f *testing.F) {
	f.Add(int64(25), int64(0), int8(0), "")
	f.Add(int64(150), int64(16<<30), int8(0), " 2")
	f.Add(int64(3000), int64(1<<40), int8(-3), "1")
	f.Add(int64(1), int64(1), int8(19), "0")
	f.Fuzz(func(t *testing.T, shares, bytes int64, exponent int8, gpus string) {
		spec, annotations := limitsOf(exponent, map[string]int64{share: shares, memory: bytes}), pairs{}
		if gpus != "" {
			annotations[api.AnnotationGPUs] = gpus
		}
		request, err := api.ValidatePod(annotations, spec)
		if err != nil {
			return
		}
		got, _ := request.Container("main")
		limits := spec.Containers[0].Resources.Limits
		if asked := limits[api.ResourceShare]; asked.CmpInt64(int64(got.GPUs*got.Share)) != 0 || got.GPUs > api.MaxGPUs || got.Share > api.WholeGPU {
			t.Errorf("a share of %s became %+v", &asked, got)
		}
		// Each card's part is rounded down to a byte.
		total := int64(got.GPUs) * got.Memory
		if asked := limits[api.ResourceMemory]; asked.CmpInt64(total-1) <= 0 || asked.CmpInt64(total+int64(got.GPUs)) > 0 || (bytes != 0) != (got.Memory > 0) {
			t.Errorf("memory of %s became %+v", &asked, got)
		}
	})
}

func FuzzConvertedPodIsValidAndConvertsNoFurther(f *testing.F) {
	f.Add(int64(1), int64(0), int64(0), int64(0), int8(0))
	f.Add(int64(2), int64(3000), int64(0), int64(30), int8(0))
	f.Add(int64(0), int64(0), int64(50_000), int64(100_000), int8(-3))
	f.Fuzz(func(t *testing.T, gpus, mebibytes, part, limit int64, exponent int8) {
		pod := &corev1.Pod{Spec: *limitsOf(exponent, map[string]int64{nvidiaGPU: gpus, gpumem: mebibytes, percent: part, cores: limit})}
		asked := api.AsksForeign(&pod.Spec)
		if convert(&pod.ObjectMeta, &pod.Spec) != nil {
			return
		}
		again := pod.DeepCopy()
		request, err := convertAndValidate(&again.ObjectMeta, &again.Spec)
		if err != nil || !cmp.Equal(pod, again) || api.AsksForeign(&pod.Spec) || asked != (len(request.Containers) == 1) {
			t.Errorf("converted to %v and %v, which gives %+v and %v", pod.Annotations, pod.Spec.Containers[0].Resources.Limits, request, err)
		}
	})
}

// Any value of any annotation means the same with space around it, and its refusal is safe to print.
func FuzzAnnotations(f *testing.F) {
	keys := []string{
		api.AnnotationGPUs, api.AnnotationModels, api.AnnotationComputeLimit, api.AnnotationLatencyCritical,
		api.AnnotationProgress, api.AnnotationMigratable, api.AnnotationGang, api.AnnotationGangSize,
	}
	for i, value := range []string{"2", "A100, h100 pcie", "50 %", "Yes", "max: val acc", "\x1b[2J", "Train_1", "+4"} {
		f.Add(uint8(i), value)
	}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		parse := func(value string) (api.Request, api.Gang, error) {
			pod := &metav1.ObjectMeta{Annotations: pairs{api.AnnotationGang: "g", api.AnnotationGangSize: "2"}}
			pod.Annotations[keys[int(which)%len(keys)]] = value
			request, err := api.ValidatePod(pod.Annotations, specWith(pairs{share: "48"}))
			if err != nil {
				return api.Request{}, api.Gang{}, err
			}
			gang, err := api.ParseGang(pod)
			return request, gang, err
		}
		request, gang, err := parse(value)
		if padded, paddedGang, paddedErr := parse(" " + value + "\r\n"); !cmp.Equal(request, padded) || gang != paddedGang || (err == nil) != (paddedErr == nil) {
			t.Errorf("space changes %+v %+v %v to %+v %+v %v", request, gang, err, padded, paddedGang, paddedErr)
		}
		if err != nil {
			if text := err.Error(); len(text) > 1000 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("the refusal is not one short line of text: %q", text)
			}
			return
		}
		if request.ComputeLimit < 0 || request.ComputeLimit > api.WholeGPU || len(request.Progress.Name) > api.MaxMetricName ||
			gang.Name == "" || gang.Size < 1 || gang.Size > api.MaxGangSize {
			t.Errorf("accepted as %+v and %+v", request, gang)
		}
		if again, err := api.ParseModels(request.Models.String()); len(request.Models) > 0 && !slices.Equal(again, request.Models) {
			t.Errorf("the models %q read back as %q, %v", request.Models, again, err)
		}
	})
}

func FuzzStoredAnnotationsReadBackAsTheyWereRead(f *testing.F) {
	f.Add(api.Placement{"main": {"GPU-a", "GPU-b"}}.Encode())
	f.Add(api.Inventory{Ready: true, Cards: []api.Card{{UUID: "GPU-a", Model: "H100", Memory: 1 << 30, Links: []api.Link{0}}}}.Encode())
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, text string) {
		if placement, err := api.ParsePlacement(pairs{api.AnnotationPlacement: text}); err == nil {
			again, err := api.ParsePlacement(pairs{api.AnnotationPlacement: placement.Encode()})
			if err != nil || !maps.EqualFunc(placement, again, slices.Equal) {
				t.Errorf("%v reads back as %v, %v", placement, again, err)
			}
		}
		if inventory, err := api.ParseInventory(pairs{api.AnnotationInventory: text}); err == nil {
			again, err := api.ParseInventory(pairs{api.AnnotationInventory: inventory.Encode()})
			if err != nil || !cmp.Equal(inventory, again, cmpopts.EquateEmpty()) || slices.ContainsFunc(again.Cards, func(c api.Card) bool { return c.Memory <= 0 }) {
				t.Errorf("%v reads back as %v, %v", inventory, again, err)
			}
		}
	})
}
