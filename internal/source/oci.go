package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-getter"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// A module in an OCI registry is published as OpenTofu defines.
const (
	ociScheme       = "oci"
	ociArtifactType = "application/vnd.opentofu.modulepkg"
	ociLayerType    = "archive/zip"
	maxManifestSize = 4 << 20
)

// ociReference reads oci://HOST/REPOSITORY?tag=TAG or ?digest=DIGEST.
func (a Address) ociReference() (registry.Reference, error) {
	query := a.root.Query()
	ref := registry.Reference{Registry: a.root.Host, Repository: strings.Trim(a.root.Path, "/")}
	for name, values := range query {
		if name != "tag" && name != "digest" || len(values) != 1 || values[0] == "" || len(query) > 1 {
			return ref, errors.New("its query may have one tag or one digest, and nothing else")
		}
	}
	if repository, tag, ok := strings.Cut(ref.Repository, ":"); ok {
		if repository, algorithm, ok := strings.Cut(repository, "@"); ok {
			return ref, fmt.Errorf("write it as oci://%s/%s?digest=%s:%s", ref.Registry, repository, algorithm, tag)
		}
		return ref, fmt.Errorf("write it as oci://%s/%s?tag=%s", ref.Registry, repository, tag)
	}
	if a.root.User != nil {
		return ref, errors.New("give its credentials in an oci_credentials block of the CLI configuration, or with docker login")
	}
	ref.Reference = cmp.Or(query.Get("digest"), query.Get("tag"), "latest")
	validate := ref.ValidateReferenceAsTag
	if query.Has("digest") {
		validate = ref.ValidateReferenceAsDigest
	}
	return ref, cmp.Or(ref.ValidateRegistry(), ref.ValidateRepository(), validate())
}

// fromOCI asks the registry what a tag means today. The content of a digest is kept for later runs.
func (f *Fetcher) fromOCI(ctx context.Context, r Request) (Snapshot, error) {
	ref, err := r.Address.ociReference()
	if err != nil {
		return Snapshot{}, err
	}
	repo := &orasremote.Repository{Reference: ref, Client: &auth.Client{
		Client: f.client, Cache: auth.NewCache(),
		Credential: func(ctx context.Context, _ string) (auth.Credential, error) {
			return ociCredential(ctx, ref, r.Dir, r.Env)
		},
	}}
	digest := ref.Reference
	if !r.Address.root.Query().Has("digest") {
		manifest, err := repo.Resolve(ctx, ref.Reference)
		if err != nil {
			return Snapshot{}, withLoginAdvice(err)
		}
		digest = manifest.Digest.String()
	}
	return f.obtain(ctx, r, "oci "+ref.Registry+"/"+ref.Repository+" "+digest, func(dir string) error {
		layer, err := moduleLayer(ctx, repo, digest)
		if err == nil {
			err = unpackLayer(ctx, repo, layer, dir)
		}
		return withLoginAdvice(err)
	})
}

func withLoginAdvice(err error) error {
	refusal, answered := errors.AsType[*errcode.ErrorResponse](err)
	if errors.Is(err, auth.ErrBasicCredentialNotFound) || answered && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%w; give valid credentials in an oci_credentials block of the CLI configuration, or with docker login", err)
	}
	return err
}

// moduleLayer reads the manifest with that digest, and returns its one archive.
func moduleLayer(ctx context.Context, repo *orasremote.Repository, digest string) (ocispec.Descriptor, error) {
	described, body, err := repo.FetchReference(ctx, digest)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer func() { _ = body.Close() }()
	if described.MediaType != ocispec.MediaTypeImageManifest || described.Size > maxManifestSize {
		return ocispec.Descriptor{}, fmt.Errorf("it is no module: its manifest is %d bytes of %s", described.Size, described.MediaType)
	}
	text, err := content.ReadAll(body, described) // which checks the digest
	var manifest ocispec.Manifest
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("cannot read its manifest: %w", err)
	}
	archives := slices.DeleteFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return layer.MediaType != ociLayerType })
	switch {
	case manifest.ArtifactType != ociArtifactType:
		return ocispec.Descriptor{}, fmt.Errorf("it is no module: its artifact type is %q, and not %s", manifest.ArtifactType, ociArtifactType)
	case len(archives) != 1:
		return ocispec.Descriptor{}, fmt.Errorf("it has %d layers of type %s, and a module has one", len(archives), ociLayerType)
	case archives[0].Size > maxArchiveSize:
		return ocispec.Descriptor{}, fmt.Errorf("its archive is larger than %d GB", maxArchiveSize>>30)
	}
	return archives[0], nil
}

func unpackLayer(ctx context.Context, repo *orasremote.Repository, layer ocispec.Descriptor, dir string) error {
	body, err := repo.Blobs().Fetch(ctx, layer)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	archive, err := os.Create(dir + ".zip")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(archive.Name()) }()
	verified := content.NewVerifyReader(body, layer)
	_, err = io.Copy(archive, verified)
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	if err := verified.Verify(); err != nil {
		return fmt.Errorf("its archive is not the one that its manifest names: %w", err)
	}
	return getter.LimitedDecompressors(maxArchiveFiles, maxArchiveSize)["zip"].Decompress(dir, archive.Name(), true, 0)
}
