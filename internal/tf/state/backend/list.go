package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/iterator"

	"furrow/internal/tf/state"
)

const (
	stateExtension = ".tfstate"
	parallelReads  = 8
)

// A Stray is a state with resources that no unit uses, or an object of which that could not be told.
type Stray struct {
	Place string
	File  *state.File // nil if Err is set
	Err   error
}

// listable is a state whose bucket can be listed.
type listable interface {
	// list visits the name of each object in the bucket that has content, page by page.
	list(ctx context.Context, visit func(name string)) error
}

// Bucket is equal for the states of one bucket or container. It is empty for a backend that has none.
func Bucket(ref state.Location) string {
	if !Manages(ref.Backend) {
		return ""
	}
	return withoutName(ref).Address()
}

func withoutName(ref state.Location) state.Location {
	ref.Config, ref.Workspace = maps.Clone(ref.Config), ""
	delete(ref.Config, "key")
	delete(ref.Config, "prefix")
	return ref
}

// NamesObject is false for a location in a bucket that lacks the name of that, or of its state.
func NamesObject(ref state.Location) bool {
	needed := map[string][]string{"s3": {"bucket", "key"}, "gcs": {"bucket"}, "azurerm": {"storage_account_name", "container_name", "key"}}
	return !slices.ContainsFunc(needed[ref.Backend], func(name string) bool { return ref.Setting(name) == "" })
}

// Strays searches the Bucket of ref, with its credentials. used are the units' states, wherever they are, and each stands for
// all of its workspaces. Only objects whose names end as theirs do, or in .tfstate, are read.
func (c *Client) Strays(ctx context.Context, ref state.Location, used []state.Location) ([]Stray, error) {
	place, err := c.openManaged(ctx, ref)
	if err != nil {
		return nil, err
	}
	bucket := withoutName(ref).Object() // one unit may spell out an endpoint that another takes from the environment
	names := newKnownNames(ref.Backend, slices.DeleteFunc(slices.Clone(used), func(l state.Location) bool { return withoutName(l).Object() != bucket }))
	var unused []string
	if err := place.(listable).list(ctx, func(name string) {
		if names.mayBeState(name) && !names.isUsed(name) {
			unused = append(unused, name)
		}
	}); err != nil {
		return nil, fmt.Errorf("listing the bucket of %s: %w", place, err)
	}
	strays := make([]Stray, len(unused))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, name := range unused {
		reads.Go(func() error {
			other, err := c.openManaged(ctx, named(ref, name))
			if err == nil {
				strays[i] = readStray(ctx, other)
			}
			return err
		})
	}
	err = errors.Join(reads.Wait(), context.Cause(ctx))
	return slices.DeleteFunc(strays, func(s Stray) bool { return s.Place == "" }), err
}

// LocalStray is Strays for one file. Place is empty if that is no state with resources.
func LocalStray(ctx context.Context, path string) Stray { return readStray(ctx, localFile(path)) }

func readStray(ctx context.Context, place object) Stray {
	content, err := place.read(ctx)
	if errors.Is(err, ErrNoState) {
		return Stray{}
	} else if err != nil {
		return Stray{Place: place.String(), Err: err}
	}
	switch file, err := state.Parse(content); {
	case err != nil && path.Ext(place.String()) == stateExtension:
		return Stray{Place: place.String(), Err: errIncomplete}
	case err == nil && file.Lineage != "" && file.HasResources():
		return Stray{Place: place.String(), File: file}
	}
	return Stray{}
}

// named is the location of an object in the bucket of ref.
func named(ref state.Location, name string) state.Location {
	ref.Config, ref.Workspace = maps.Clone(ref.Config), ""
	if ref.Backend != "gcs" {
		ref.Config["key"] = cty.StringVal(name)
		return ref
	}
	folder, file := path.Split(name)
	ref.Config["prefix"], ref.Workspace = cty.StringVal(folder), strings.TrimSuffix(file, stateExtension)
	return ref
}

// knownNames tells which objects of a bucket belong to units.
type knownNames struct {
	backend    string
	keys       map[string]bool            // or the prefixes, in GCS
	workspaces map[string]map[string]bool // in S3, the keys by their workspace_key_prefix
	extensions map[string]bool
}

func newKnownNames(backend string, used []state.Location) knownNames {
	k := knownNames{backend, map[string]bool{}, map[string]map[string]bool{}, map[string]bool{stateExtension: true}}
	for _, l := range used {
		if backend == "gcs" {
			k.keys[path.Clean("/"+l.Setting("prefix"))] = true
			continue
		}
		key, folder := l.Setting("key"), path.Clean("/"+s3Workspaces(l.Config))
		k.keys[path.Clean("/"+key)], k.extensions[path.Ext(key)] = true, true
		if k.workspaces[folder] == nil {
			k.workspaces[folder] = map[string]bool{}
		}
		k.workspaces[folder][path.Clean("/"+key)] = true
	}
	return k
}

// withoutWorkspace cuts off what Azure adds to the key for a workspace.
func (k knownNames) withoutWorkspace(name string) string {
	if i := strings.LastIndex(name, azureWorkspaceInfix); k.backend == "azurerm" && i > 0 {
		return name[:i]
	}
	return name
}

func (k knownNames) mayBeState(name string) bool {
	return k.extensions[path.Ext(k.withoutWorkspace(name))]
}

func (k knownNames) isUsed(name string) bool {
	name = path.Clean("/" + name)
	switch {
	case k.backend == "gcs":
		return k.keys[path.Dir(name)]
	case k.keys[name] || k.backend == "azurerm":
		return k.keys[name] || k.keys[k.withoutWorkspace(name)]
	}
	for folder, keys := range k.workspaces {
		rest, within := strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/")
		if _, key, _ := strings.Cut(rest, "/"); within && keys["/"+key] {
			return true
		}
	}
	return false
}

func (s *s3State) list(ctx context.Context, visit func(string)) error {
	for pages := s3.NewListObjectsV2Paginator(s.s3, &s3.ListObjectsV2Input{Bucket: &s.bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if errorCode(err) == "NoSuchBucket" {
			return errNeedsBootstrap()
		} else if err != nil {
			return err
		}
		for _, item := range page.Contents {
			if aws.ToInt64(item.Size) > 0 {
				visit(aws.ToString(item.Key))
			}
		}
	}
	return nil
}

func (s *gcsState) list(ctx context.Context, visit func(string)) error {
	for objects := s.bucket.Objects(ctx, nil); ; {
		item, err := objects.Next()
		switch {
		case errors.Is(err, iterator.Done):
			return nil
		case errors.Is(err, storage.ErrBucketNotExist):
			return errNeedsBootstrap()
		case err != nil:
			return err
		case item.Size > 0:
			visit(item.Name)
		}
	}
}

func (s *azureState) list(ctx context.Context, visit func(string)) error {
	blobs, err := s.container(ctx)
	if err != nil {
		return err
	}
	for pages := blobs.NewListBlobsFlatPager(nil); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return azureError(err)
		}
		for _, item := range page.Segment.BlobItems {
			if size := item.Properties.ContentLength; size == nil || *size > 0 {
				visit(*item.Name)
			}
		}
	}
	return nil
}
