package progress

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

const stamp = "2027-01-02T10:00:00.000000001Z "

func TestReadAll(t *testing.T) {
	type values = []float64
	for name, test := range map[string]struct {
		metric, log string
		want        values
	}{
		"a dictionary":                     {"loss", "{'loss': 1.8, 'eval_loss': 2.0}\n{'loss': '1.2e-1'}\n", values{1.8, 0.12}},
		"JSON, and JSON within JSON":       {"loss", `{"loss":0.5}` + "\n" + `{"msg":"{\"loss\": 0.25}"}` + "\n" + `{"msg":"a\tLoss: 2"}`, values{0.5, 0.25, 2}},
		"any letter case":                  {"Val_Loss", "VAL_LOSS = 3\r\n", values{3}},
		"an underscore is part of a word":  {"loss", "val_loss: 1.0 loss_scale: 2.0 losses: 3.0 éloss: 4.0\n", nil},
		"a name of several words":          {"lm loss", "| lm   loss: 1.084211E+01 | loss scale: 65536.0 |\n", values{10.84211}},
		"the plain name wins":              {"loss", "best loss: 0.1, loss: 0.2, val loss: 0.3\n", values{0.2}},
		"otherwise the first wins":         {"loss", "step 5: train loss 4.25, val loss 4.5\n", values{4.25}},
		"colours, titles and backspaces":   {"loss", "\x1b]0;loss: 9\a\x1b[1mloss\x1b[0m: \x1b(B\x1b[32m0.5\x1b[0m\b\b\bloss: 0.4\n", values{0.5, 0.4}},
		"a bar with no new line":           {"loss", "\r20/100 [loss=0.52, lr=0.1]\r80/100 [loss=7.31e-5]", values{0.52, 7.31e-5}},
		"a bar that repeats its value":     {"val_loss", "\r1 val_loss=0.9\r2 val_loss=0.9\r3 val_loss=0.8\n", values{0.9, 0.8}},
		"lines that repeat a value":        {"acc", "acc: 0.9\nacc: 0.9\n", values{0.9, 0.9}},
		"tensors":                          {"loss", "loss: tensor(0.5, device='cuda:0')\nloss tf.Tensor(0.25, shape=())\n'loss': np.float32(2.)\nloss=[.5]\n", values{0.5, 0.25, 2, 0.5}},
		"a meter with its average":         {"acc@1", "Loss 2.3e+00 (2.4e+00)\tAcc@1  45.31 ( 44.00)\tAcc@5 70.00\n", values{45.31}},
		"tables with a row for each name":  {"loss", "|    loss      | 0.5   |\n│ loss │ 0.25 │\n", values{0.5, 0.25}},
		"a table with a header row":        {"loss", "epoch loss\n1 0.5\n", nil},
		"boosted trees":                    {"eval-rmse", "[0]\ttrain-rmse:0.5\teval-rmse:0.75\n", values{0.75}},
		"prose, units and signs":           {"loss", "loss is 2.5.\nloss (avg): 91.5%\nloss: −1.5\nloss -0.5\nloss: 1,234.5\n", values{2.5, 91.5, -1.5, -0.5, 1234.5}},
		"divergence":                       {"loss", "loss: nan\nloss=-inf\n\"loss\": Infinity\n", values{math.NaN(), math.Inf(-1), math.Inf(1)}},
		"what only looks like a value":     {"loss", "loss: information\nloss: 5s\nloss: 1.2.3\nloss: 12:30\npacket loss 3 times\nloss: null\nloss: .\nloss.5\n", nil},
		"a comma that could mean anything": {"loss", "loss: 0,5\nloss: 1,234\n", nil},
		"UTF-16":                           {"f1", "\xff\xfef\x001\x00=\x002\x00", values{2}},
		"the runtime cuts a number in two": {"loss", stamp + "stderr P loss=0.4\n" + stamp + "stdout F 12 kept\n" + stamp + "stderr F 375\n", values{0.4375}},
		"the rest of it has yet to come":   {"loss", stamp + "stderr P loss=0.5\rloss=0.4\n", values{0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			var got values
			err := readAll(strings.NewReader(test.log), test.metric, func(value float64) { got = append(got, value) })
			if diff := cmp.Diff(test.want, got, cmpopts.EquateNaNs()); diff != "" {
				t.Errorf("values (-want +got):\n%s", diff)
			}
			if (err != nil) != (test.want == nil) {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestOthersAreOnlyNamesOfNumbers(t *testing.T) {
	r := NewReader("loss", Plain, nil)
	fmt.Fprintln(r, "user=alice token=s3cret key12345678=1 took 3.5 lr=0.1 Acc 0.5 train/loss_step=1.4")
	if diff := cmp.Diff([]string{"train/loss_step", "acc", "lr"}, r.Others()); diff != "" {
		t.Errorf("names (-want +got):\n%s", diff)
	}
}

// However the runtime cuts lines into records, and the reads cut those, the values are those that were printed.
func TestCutsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Float64(), 1, 5).Draw(t, "values")
		var log string
		for _, value := range want {
			padding := strings.Repeat("x", rapid.IntRange(lineBuffer-2*overlap-20, lineBuffer+20).Draw(t, "padding"))
			line := fmt.Sprintf("%s val_loss: 7 \x1b[1mloss\x1b[0m: %v val_loss: 7 %[1]s", padding, value)
			cut := len(padding) + rapid.IntRange(0, 40).Draw(t, "cut")
			log += stamp + "stdout P " + line[:cut] + "\n" + stamp + "stderr F 9\n" + stamp + "stdout F " + line[cut:] + "\n"
		}
		var got []float64
		r := NewReader("loss", Runtime, func(value float64) { got = append(got, value) })
		for size := rapid.IntRange(7, 5000).Draw(t, "size"); log != ""; log = log[min(size, len(log)):] {
			fmt.Fprint(r, log[:min(size, len(log))])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("values (-want +got):\n%s", diff)
		}
	})
}

func TestMemoryIsBoundedWhateverIsPrinted(t *testing.T) {
	pieces := []string{"loss", "lo", ":", " ", "=", "1", ".", ",", "e", "-", "(", ")", "\x1b", "[", "\\", "\xff", "\n", stamp, "stdout P "}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 30).Draw(t, "pieces"), "")
		r := NewReader("loss", Format(rapid.IntRange(0, 1).Draw(t, "format")), func(float64) {})
		for i := range 2 * maxSeenNames {
			fmt.Fprintf(r, "%s n%d=1 ", text, i)
		}
		if len(r.stdout.line) >= lineBuffer || len(r.header) > maxHeader+1 || len(r.search.others) > maxSeenNames {
			t.Errorf("holds %d bytes of a line, %d of a header, and %d names", len(r.stdout.line), len(r.header), len(r.search.others))
		}
	})
}
