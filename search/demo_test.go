package search

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
)

func TestTheDemoEndsWithinTwoMinutesAtAnySpeed(t *testing.T) {
	set := large(t)
	for macs, doesLess := range map[float64]bool{5e8: true, 3e9: true, 4e10: true, 1e11: false, 1e12: false} {
		synctest.Test(t, func(t *testing.T) {
			processor, said := laptop(), ""
			processor.macs = macs
			p := pool.NewLocal([]engine.Device{processor}, train.NewData(set))
			note := func(format string, args ...any) { said += fmt.Sprintf(format, args...) }
			o := Options{Dir: t.TempDir(), Started: time.Now()}
			var err error
			o.Budget, err = DemoBudget(t.Context(), p, o.Dir, note)
			must(t, err)
			if (o.Budget > 0) != doesLess || strings.Contains(said, "does less") != doesLess {
				t.Errorf("at %g it gets a budget of %v and says %q", macs, o.Budget, said)
			}
			s := finish(t, set, o, processor)
			if took := time.Since(o.Started); took > 2*time.Minute || len(s.Result.Warnings) > 0 {
				t.Errorf("at %g it takes %v and warns %q:\n%s", macs, took, s.Result.Warnings, strings.Join(s.Plan, "\n"))
			}

			processor.macs = 3e20 / macs // A slow one has become fast, and the other way round.
			if again, err := DemoBudget(t.Context(), p, o.Dir, note); err != nil || again != o.Budget {
				t.Errorf("a study with a budget of %v goes on with %v, %v", o.Budget, again, err)
			}
		})
	}
}
