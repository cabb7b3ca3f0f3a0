package relay

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"furrow/internal/sys/proc"
)

func entry(number protowire.Number, name string) []byte {
	key := protowire.AppendString(protowire.AppendTag(nil, mapKeyField, protowire.BytesType), name)
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), key)
}

func TestTrimKeepsAllButUnusedTypes(t *testing.T) {
	const functionsField, futureField = 7, 99
	kept := bytes.Join([][]byte{
		entry(resourcesField, "a_used"), entry(dataSourcesField, "a_used"), entry(resourcesField, "a_misspelt"),
		entry(resourcesField, "a_odd-name"), entry(functionsField, "unused"), entry(futureField, "unused"),
	}, nil)
	dropped := append(entry(resourcesField, "a_unwanted"), entry(actionsField, "a_unwanted")...)
	all := schemas{Provider: append(dropped, kept...), Identities: append(entry(identitiesField, "a_unwanted"), entry(identitiesField, "a_used")...)}
	got := all.trimmed(selection{Trim: true, Words: []string{"a_used"}, Declared: []string{"a_mispelt"}})
	if !bytes.Equal(got.Provider, kept) || !bytes.Equal(got.Identities, entry(identitiesField, "a_used")) {
		t.Errorf("kept %q and %q", got.Provider, got.Identities)
	}
}

func FuzzTrimLosesOnlyWhatItIsTold(f *testing.F) {
	f.Add(append(entry(resourcesField, "a"), 0xff))
	f.Fuzz(func(t *testing.T, message []byte) {
		if got := trimMaps(message, func(string) bool { return true }, resourcesField); !bytes.Equal(got, message) {
			t.Errorf("%q became %q", message, got)
		}
	})
}

func TestSchemaKey(t *testing.T) {
	base := proc.Env{"AWS_SESSION_TOKEN": "one", "GITHUB_RUN_ID": "1", "ARM_FIVEPOINTZERO_BETA": "false", "PWD": "/a"}
	for _, c := range []struct {
		name, value string
		differs     bool
	}{
		{"AWS_SESSION_TOKEN", "two", false}, {"GITHUB_RUN_ID", "2", false}, {"PWD", "/b", false}, {"TF_VAR_x", "1", false},
		{"AWS_SESSION_TOKEN", "", true}, {"GITHUB_TOKEN", "one", true}, {"ARM_FIVEPOINTZERO_BETA", "true", true},
	} {
		if differs := schemaKey("h1:a", base) != schemaKey("h1:a", base.With(proc.Env{c.name: c.value})); differs != c.differs {
			t.Errorf("%s=%s: the key differs: %v", c.name, c.value, differs)
		}
	}
}
