package api_test

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
)

const (
	nvidiaGPU = "nvidia.com/gpu"
	gpumem    = "nvidia.com/gpumem"
	percent   = "nvidia.com/gpumem-percentage"
	cores     = "nvidia.com/gpucores"
)

// convert is for a namespace where a bare GPU becomes 25 shares.
func convert(meta *metav1.ObjectMeta, spec *corev1.PodSpec) error {
	_, err := api.ConvertIn(pairs{api.LabelConvert: "true", api.LabelConvertShare: "25"}, meta, spec)
	return err
}

// convertAndValidate does what admission does there.
func convertAndValidate(meta *metav1.ObjectMeta, spec *corev1.PodSpec) (api.Request, error) {
	if err := convert(meta, spec); err != nil {
		return api.Request{}, err
	}
	return api.ValidatePod(meta.Annotations, spec)
}

func TestForeignRequestsKeepTheirMeaning(t *testing.T) {
	for name, test := range map[string]struct {
		limits, annotations pairs
		want                api.Request
	}{
		"a bare GPU is the namespace's share":  {pairs{nvidiaGPU: "1"}, nil, api.Request{Containers: one(1, 25, 0)}},
		"several bare GPUs stay whole":         {pairs{nvidiaGPU: "2"}, nil, api.Request{Containers: one(2, 100, 0)}},
		"no GPU is no GPU, whatever its size":  {pairs{nvidiaGPU: "0", gpumem: "3000"}, nil, api.Request{}},
		"memory alone books the least time":    {pairs{nvidiaGPU: "1", gpumem: "3k"}, nil, api.Request{Containers: one(1, 1, 3000<<20)}},
		"the count may be left out":            {pairs{gpumem: "3000"}, nil, api.Request{Containers: one(1, 1, 3000<<20)}},
		"amounts are for each card":            {pairs{nvidiaGPU: "2", gpumem: "3000", cores: "30"}, nil, api.Request{Containers: one(2, 30, 3000<<20), ComputeLimit: 30}},
		"a percentage of memory is a share":    {pairs{nvidiaGPU: "1", percent: "50", cores: "30"}, nil, api.Request{Containers: one(1, 50, 0), ComputeLimit: 30}},
		"cores alone come with all the memory": {pairs{nvidiaGPU: "1", cores: "30"}, nil, api.Request{Containers: one(1, 100, 0), ComputeLimit: 30}},
		"all cores are a card with no cap":     {pairs{nvidiaGPU: "1", cores: "100"}, nil, api.Request{Containers: one(1, 100, 0)}},
		"zeroes are unset, and priority goes":  {pairs{nvidiaGPU: "1", gpumem: "0", cores: "0", "nvidia.com/priority": "1"}, nil, api.Request{Containers: one(1, 25, 0)}},
		"our memory can go beside a bare GPU":  {pairs{nvidiaGPU: "1", memory: "2Gi"}, nil, api.Request{Containers: one(1, 25, 2<<30)}},
		"our own request is left alone":        {pairs{share: "10", nvidiaGPU: "0"}, nil, api.Request{Containers: one(1, 10, 0)}},
		"card types are models": {
			pairs{nvidiaGPU: "1"}, pairs{"nvidia.com/use-gputype": "a100,V100"}, api.Request{Containers: one(1, 25, 0), Models: api.Models{"A100", "V100"}},
		},
		"our annotations win": {
			pairs{percent: "50", cores: "30"}, pairs{"nvidia.com/use-gputype": "V100", api.AnnotationModels: "H100", api.AnnotationComputeLimit: "40"},
			api.Request{Containers: one(1, 50, 0), Models: api.Models{"H100"}, ComputeLimit: 40},
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := specWith(test.limits)
			spec.Containers[0].Resources.Requests = spec.Containers[0].Resources.Limits.DeepCopy()
			got, err := convertAndValidate(&metav1.ObjectMeta{Annotations: test.annotations}, spec)
			wantError(t, err, "")
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			for name := range spec.Containers[0].Resources.Requests {
				if api.IsForeign(name) {
					t.Errorf("It still requests %s", name)
				}
			}
		})
	}
}

func TestWhatCannotBeConvertedIsRefusedWithTheFix(t *testing.T) {
	for name, test := range map[string]struct {
		containers  []pairs
		annotations pairs
		want        string
	}{
		"memory with a unit":      {[]pairs{{gpumem: "16Gi"}}, nil, "16384 for 16Gi"},
		"a fraction of a GPU":     {[]pairs{{nvidiaGPU: "0.5"}}, nil, "whole number"},
		"cores as millicores":     {[]pairs{{cores: "500m"}}, nil, "percentage of GPU time"},
		"more than all memory":    {[]pairs{{percent: "101"}}, nil, "at most 100"},
		"a negative count":        {[]pairs{{nvidiaGPU: "-1"}}, nil, "number of GPUs"},
		"memory stated twice":     {[]pairs{{gpumem: "3000", percent: "50"}}, nil, "remove one"},
		"both kinds of request":   {[]pairs{{nvidiaGPU: "1", share: "10"}}, nil, "keep one kind"},
		"caps that differ":        {[]pairs{{percent: "10", cores: "10"}, {percent: "10"}}, nil, api.AnnotationComputeLimit},
		"a cap beside our share":  {[]pairs{{percent: "10", cores: "10"}, {share: "10"}}, nil, api.AnnotationComputeLimit},
		"splits that differ":      {[]pairs{{nvidiaGPU: "2", percent: "10"}, {percent: "10"}}, nil, "nvidia.com/gpu: 2"},
		"a split against a count": {[]pairs{{nvidiaGPU: "2"}}, pairs{api.AnnotationGPUs: "4"}, "nvidia.com/gpu: 4"},
		"a MIG instance":          {[]pairs{{gpumem: "8000"}}, pairs{"nvidia.com/vgpu-mode": "mig"}, "not isolated in hardware"},
		"a card to avoid":         {[]pairs{{nvidiaGPU: "1"}}, pairs{"nvidia.com/nouse-gputype": "1080"}, api.AnnotationModels},
	} {
		t.Run(name, func(t *testing.T) {
			var spec corev1.PodSpec
			for i, limits := range test.containers {
				spec.Containers = append(spec.Containers, container(strconv.Itoa(i), limits))
			}
			_, err := convertAndValidate(&metav1.ObjectMeta{Annotations: test.annotations}, &spec)
			wantError(t, err, test.want)
		})
	}
}

func TestMemoryUnderRequestsAloneDoesNotBecomeAWholeCard(t *testing.T) {
	spec := specWith(pairs{nvidiaGPU: "1"})
	spec.Containers[0].Resources.Requests = container("", pairs{gpumem: "3000"}).Resources.Limits
	wantError(t, convert(&metav1.ObjectMeta{}, spec), "nvidia.com/gpumem goes under limits")
}

func TestOurMemoryGoesWithABareGPUBesideAContainerWithAShare(t *testing.T) {
	spec := &corev1.PodSpec{Containers: []corev1.Container{container("main", pairs{nvidiaGPU: "1", memory: "2Gi"}), container("own", pairs{share: "10"})}}
	got, err := convertAndValidate(&metav1.ObjectMeta{}, spec)
	wantError(t, err, "")
	if diff := cmp.Diff(append(one(1, 25, 2<<30), api.ContainerRequest{Name: "own", GPUs: 1, Share: 10}), got.Containers); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestConvertedPodIsValidHasItsCardsAndMemoryAndConvertsNoFurther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gpus, mebibytes := rapid.IntRange(1, api.MaxGPUs).Draw(t, "gpus"), rapid.IntRange(0, 200_000).Draw(t, "gpumem")
		spec := specWith(pairs{nvidiaGPU: strconv.Itoa(gpus), gpumem: strconv.Itoa(mebibytes), cores: strconv.Itoa(rapid.IntRange(0, 100).Draw(t, "cores"))})
		spec.Containers[0].Env = []corev1.EnvVar{{Name: api.EnvVisibleDevices, Value: "all"}, {Name: "KEPT"}}
		pod := &corev1.Pod{Spec: *spec}

		request, err := convertAndValidate(&pod.ObjectMeta, &pod.Spec)
		if err != nil {
			t.Fatal(err)
		}
		if got := request.Containers[0]; got.GPUs != gpus || got.Memory != int64(mebibytes)<<20 || len(pod.Spec.Containers[0].Env) != 1 {
			t.Fatalf("It has %+v and the variables %v", got, pod.Spec.Containers[0].Env)
		}
		again := pod.DeepCopy()
		if _, err := convertAndValidate(&again.ObjectMeta, &again.Spec); err != nil || !cmp.Equal(pod, again) {
			t.Fatalf("A second conversion gave %v and:\n%s", err, cmp.Diff(pod, again))
		}
	})
}

func TestNamespaceLabels(t *testing.T) {
	for name, test := range map[string]struct {
		labels  pairs
		share   int
		refusal string
	}{
		"no label converts nothing": {},
		"nor does a share alone":    {labels: pairs{api.LabelConvert: "off", api.LabelConvertShare: "25"}},
		"a bare GPU stays whole":    {labels: pairs{api.LabelConvert: "True"}, share: 100},
		"or becomes a share":        {labels: pairs{api.LabelConvert: "true", api.LabelConvertShare: "25"}, share: 25},
		"a fraction is refused":     {labels: pairs{api.LabelConvert: "true", api.LabelConvertShare: "0.25"}, refusal: "from 1 to 100"},
		"so is an unclear switch":   {labels: pairs{api.LabelConvert: "enabled"}, refusal: api.LabelConvert},
	} {
		t.Run(name, func(t *testing.T) {
			spec := specWith(pairs{nvidiaGPU: "1"})
			converted, err := api.ConvertIn(test.labels, &metav1.ObjectMeta{}, spec)
			wantError(t, err, test.refusal)
			if got := spec.Containers[0].Resources.Limits[api.ResourceShare]; got.Value() != int64(test.share) || converted != (test.share > 0) {
				t.Errorf("Converted: %t, to a share of %s; want %d", converted, &got, test.share)
			}
		})
	}
}
