package engine

import (
	"slices"
	"strings"
	"testing"
)

func TestArgumentsKeepTheirPlaces(t *testing.T) {
	for _, c := range []struct{ user, extra, want string }{
		{"plan --out p -replace a.b -lock=false", "-var a=1", "plan -var a=1 -out p -replace a.b -lock=false"},
		{"apply saved -no-color", "-input=false", "apply -input=false -no-color saved"},
		{"state mv a b -dry-run", "-lock=false", "state mv -lock=false -dry-run a b"},
		{"output list", "-json", "output -json list"},
		{"apply -destroy -auto-approve", "", "destroy -auto-approve"},
		{"apply -destroy=false", "", "apply -destroy=false"},
		{"apply -destroy=False -auto-approve", "", "apply -destroy=False -auto-approve"},
		{"apply -destroy=0", "", "apply -destroy=0"},
		{"apply -destroy=", "", "apply -destroy="},
		{"apply -destroy=no", "", "apply -destroy=no"},
		{"apply -destroy=True", "", "destroy"},
		{"show -state saved -json", "", "show -state -json saved"},
		{"-chdir=x plan", "-lock=false", "-chdir=x plan -lock=false"},
		{"import -var -x=1 a.b -- -id", "", "import -var -x=1 a.b -- -id"},
	} {
		got := ParseArgs(strings.Fields(c.user)).WithFirst(strings.Fields(c.extra)...).List()
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s with %s: got %q", c.user, c.extra, got)
		}
	}
}

func TestWithoutDropsAFlagsValueToo(t *testing.T) {
	got := ParseArgs(strings.Fields("apply -var a=1 -var=b=2 -lock=false plan")).Without("-var")
	if !slices.Equal(got.List(), []string{"apply", "-lock=false", "plan"}) || got.SavedPlan() != "plan" {
		t.Errorf("got %q", got.List())
	}
}

func FuzzParseArgs(f *testing.F) {
	f.Add("state mv -var a=1 --x a b")
	f.Fuzz(func(t *testing.T, line string) {
		args := ParseArgs(strings.Fields(line))
		if extended := args.With("-furrow"); !extended.Has("-furrow") || args.Command() != extended.Command() {
			t.Errorf("%q became %q", args.List(), extended.List())
		}
	})
}
