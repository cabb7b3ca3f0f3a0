package bench

import "testing"

func TestToolsMustAgreeOnEveryChange(t *testing.T) {
	read := func(output string, units int) (*result, error) {
		r := &result{}
		r.add(output)
		return r, r.summarize(scenario{command: "plan"}, units)
	}
	bare, _ := read("Refreshing\n  ~ size = 1 -> 2\nPlan: 0 to add, 1 to change\n", 1)
	for size, agrees := range map[string]bool{"2": true, "3": false} {
		wrapped, err := read("10:00:00.000 STDOUT [a] tofu:   ~ size = 1 -> "+size+"\n10:00:00.001 STDOUT [a] tofu: Plan: 0 to add, 1 to change\nA summary\n", 1)
		if err != nil || (wrapped.agreesWith(bare) == nil) != agrees {
			t.Errorf("size %s: %v, %v", size, err, wrapped.agreesWith(bare))
		}
	}
	if _, err := read("Plan: 1 to add\n", 2); err == nil {
		t.Error("a unit that printed no plan was not missed")
	}
}
