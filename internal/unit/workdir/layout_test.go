package workdir

import (
	"testing"

	"furrow/internal/source"
)

// The hashes that are written out are those that Terragrunt 0.67.16 and 1.0.6 chose.
func TestFolderNames(t *testing.T) {
	for address, want := range map[string]string{
		"":                                              "dec8tD8WSpbOS2JJsYa0958btBk",
		"../../modules/app":                             "T9Kmigk40ScT1z2XFWHPW87kovg",
		"../../modules/app/?ref=v1":                     "T9Kmigk40ScT1z2XFWHPW87kovg",
		"file:///repo/modules/app":                      "T9Kmigk40ScT1z2XFWHPW87kovg",
		"../../modules//app":                            "imBM014qq37CwrkYyYb5XDgiJm0/app",
		"/repo/live/../modules///app":                   "imBM014qq37CwrkYyYb5XDgiJm0/app",
		"/tmp/srcprobe/r/é x//app":                      "CHqKxOgSlHqcvgq6iNuni8eNHkM/app",
		"git::file:///tmp/é x/r//x?ref=v1":              "wrZkNd7EejTxOdj34DBoyHtWwx4/x",
		"git@example.test:a/b.git//x?ref=v1":            "4fVBYaGxYnkPa6vBjXMoxBioY_U/x",
		"https://github.com/a/b//x?ref=v1":              "Aiq1olJe9O1hg5Eh0mcj3WPiTK8/x",
		"github.com/a/b?ref=v2":                         "Aiq1olJe9O1hg5Eh0mcj3WPiTK8",
		"bitbucket.org/a/b//x?ref=v2":                   source.HashName("git::https://bitbucket.org/a/b.git") + "/x",
		"https://www.googleapis.com/storage/v1/b/m.zip": source.HashName("gcs::https://www.googleapis.com/storage/v1/b/m.zip"),
		"tfr:///a/b/c//x?version=1.0.0":                 source.HashName("tfr:///a/b/c") + "/x",
	} {
		layout, err := Locate(Spec{UnitDir: "/repo/live/app", Source: address})
		check(t, err)
		if want = "/repo/live/app/.terragrunt-cache/vpynI_TvHfP5XhA7oxlvubhdwks/" + want; layout.WorkDir != want {
			t.Errorf("%q runs in %s, want %s", address, layout.WorkDir, want)
		}
	}
}
