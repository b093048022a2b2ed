package book_test

import (
	"testing"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

func TestTheCapFollowsTheAnnotation(t *testing.T) {
	dir := t.TempDir()
	job := pod("job", 25)
	sync(t, open(t, dir), job)
	for _, step := range []struct {
		annotations map[string]string
		want        int
	}{
		{map[string]string{api.AnnotationComputeLimit: "50"}, 50},
		{map[string]string{api.AnnotationComputeLimit: " 30% "}, 30},
		{map[string]string{api.AnnotationComputeLimit: "half"}, 30},
		{nil, 0},
	} {
		job.Annotations = step.annotations
		b := open(t, dir) // Each change also survives a restart of the agent.
		sync(t, b, job)
		fence, err := isolation.Open(b.Containers()[0].Dir)
		must.Succeed(t, err)
		if got := fence.Grant().ComputeLimit; got != step.want {
			t.Errorf("with annotations %v the cap is %d, want %d", step.annotations, got, step.want)
		}
		must.Succeed(t, fence.Close())
	}
}
