package state

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const toEdit = `{"version": 4, "serial": 7, "lineage": "l", "later_field": 1, "resources": [
  {"module": "module.m[\"a\\u0062\"]", "mode": "managed", "type": "t", "name": "n", "provider": "p", "instances": [
    {"index_key": 0, "attributes": {"id": 12345678901234567890}, "private": "cHJpdmF0ZQ==", "dependencies": ["t.other"]},
    {"index_key": 0, "deposed": "0badcafe", "attributes": {"id": 1}},
    {"index_key": 1, "attributes": {"id": 2}}]},
  {"mode": "data", "type": "t", "name": "n", "provider": "p", "instances": [{"attributes": {}}]}]}`

func edit(text string) (*Draft, error) {
	file, err := Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return file.Edit()
}

func TestDraftMovesAWholeObject(t *testing.T) {
	d, err := edit(toEdit)
	if err != nil {
		t.Fatal(err)
	}
	const from = `module.m["ab"].t.n[0]`
	object := d.Objects[from]
	delete(d.Objects, from)
	for _, wrong := range []string{"u.n", "data.t.x", "module.m", "t.n[0][1]", "t.n.x"} {
		if d.Put(wrong, object) == nil {
			t.Errorf("%s took the object", wrong)
		}
	}
	if err := d.Put(`t.moved["a.b"]`, object); err != nil {
		t.Fatal(err)
	}
	file, err := d.File()
	if err != nil || file.Serial != 8 || file.Lineage != "l" || strings.Contains(string(file.Raw), "t.other") {
		t.Fatalf("%v\n%s", err, file.Raw)
	}
	for _, kept := range []string{"12345678901234567890", "cHJpdmF0ZQ==", "0badcafe", "later_field"} {
		if !strings.Contains(string(file.Raw), kept) {
			t.Errorf("%s is lost", kept)
		}
	}
	again, _ := file.Edit()
	want := []string{"data.t.n", `module.m["ab"].t.n[1]`, `t.moved["a.b"]`}
	if got := slices.Sorted(maps.Keys(again.Objects)); !slices.Equal(got, want) || !again.Objects[want[2]].Same(object) || again.Objects[want[1]].Same(object) {
		t.Errorf("got %q, want %q with the same object in the last", got, want)
	}
}

func FuzzDraftKeepsItsObjects(f *testing.F) {
	f.Add(toEdit)
	f.Add(`{"version": 4, "resources": [null, {"type": "t", "name": "n", "instances": [null, {"index_key": null}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := edit(text)
		if err != nil {
			return
		}
		file, err := d.File()
		if err != nil {
			return
		}
		if again, err := file.Edit(); err != nil || !maps.EqualFunc(d.Objects, again.Objects, Object.Same) {
			t.Errorf("%v\n%s", err, file.Raw)
		}
	})
}
