package backend

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"furrow/internal/tf/state"
)

func (s *azureState) versioned(ctx context.Context) (bool, error) {
	if !s.hasManager() {
		return false, errors.New("only Azure's resource manager can tell, which takes an Entra sign-in, subscription_id and resource_group_name; or pass --force")
	}
	properties, err := s.blobService(ctx)
	return properties.IsVersioningEnabled, err
}

func (s *azureState) workspaces(ctx context.Context) (names []string, _ error) {
	blobs, err := s.container(ctx)
	if err != nil {
		return nil, err
	}
	key := s.config.text("key")
	for pages := blobs.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &key}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, azureError(err)
		}
		for _, item := range page.Segment.BlobItems {
			if name, ok := strings.CutPrefix(*item.Name, key+azureWorkspaceInfix); ok {
				names = append(names, name)
			} else if *item.Name == key {
				names = append(names, state.DefaultWorkspace)
			}
		}
	}
	return names, nil
}

// create fills the empty blob that the lock has made, or else makes a new one.
func (s *azureState) create(ctx context.Context, content []byte) error {
	return s.withBlob(ctx, func(b *blockblob.Client) error {
		options := &blockblob.UploadOptions{AccessConditions: ifAbsent(), HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new("application/json")}}
		if s.lease != "" {
			present, err := b.GetProperties(ctx, nil)
			if err != nil {
				return err
			} else if *present.ContentLength > 0 {
				return errors.New("there is a state already")
			}
			options.AccessConditions, options.Metadata = s.underLease(), present.Metadata
		}
		_, err := b.Upload(ctx, streaming.NopCloser(bytes.NewReader(content)), options)
		return err
	})
}

func ifAbsent() *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
}

func (s *azureState) underLease() *blob.AccessConditions {
	if s.lease == "" {
		return nil
	}
	return &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: &s.lease}}
}

// remove takes the blob's snapshots too, without which Azure refuses, and ends the lease with the blob.
func (s *azureState) remove(ctx context.Context) error {
	err := s.withBlob(ctx, func(b *blockblob.Client) error {
		_, err := b.Delete(ctx, &blob.DeleteOptions{DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude), AccessConditions: s.underLease()})
		return err
	})
	if err == nil || errors.Is(err, ErrNoState) {
		s.lease, err = "", nil
	}
	return err
}

func (s *azureState) locks() []stateLock { return []stateLock{&azureLock{state: s}} }

// azureLock is a lease on the state's own blob, whose ID is that of the record in the blob's metadata.
type azureLock struct {
	state   *azureState
	created bool // The blob was made to hold the lease.
}

const azureLockKey = "terraformlockid"

func (l *azureLock) write(ctx context.Context, record []byte) error {
	var holder struct{ ID string }
	if err := json.Unmarshal(record, &holder); err != nil {
		return err
	}
	return l.state.withBlob(ctx, func(b *blockblob.Client) error {
		_, err := b.GetProperties(ctx, nil)
		if errors.Is(azureError(err), ErrNoState) {
			_, err = b.Upload(ctx, streaming.NopCloser(bytes.NewReader(nil)), &blockblob.UploadOptions{AccessConditions: ifAbsent()})
			l.created = err == nil
		}
		if err != nil && !refusedWith(azureError(err), http.StatusConflict) { // another run may have made it meanwhile
			return err
		}
		leases, err := lease.NewBlobClient(b, &lease.BlobClientOptions{LeaseID: &holder.ID})
		if err == nil {
			_, err = leases.AcquireLease(ctx, -1, nil)
		}
		if err != nil {
			return err
		}
		l.state.lease = holder.ID
		if err = l.setRecord(ctx, b, record); err != nil { // force-unlock could not end a lease without a record
			_, _ = leases.ReleaseLease(ctx, nil)
			l.state.lease = ""
		}
		return err
	})
}

// setRecord keeps the blob's other metadata. A nil record is removed.
func (l *azureLock) setRecord(ctx context.Context, b *blockblob.Client, record []byte) error {
	present, err := b.GetProperties(ctx, nil)
	if err != nil {
		return err
	}
	metadata := map[string]*string{}
	for name, text := range present.Metadata {
		metadata[strings.ToLower(name)] = text
	}
	if delete(metadata, azureLockKey); record != nil {
		metadata[azureLockKey] = new(base64.StdEncoding.EncodeToString(record))
	}
	_, err = b.SetMetadata(ctx, metadata, &blob.SetMetadataOptions{AccessConditions: l.state.underLease()})
	return err
}

func (l *azureLock) read(ctx context.Context) (record []byte, found bool, _ error) {
	err := l.state.withBlob(ctx, func(b *blockblob.Client) error {
		present, err := b.GetProperties(ctx, nil)
		found = err == nil && present.LeaseStatus != nil && *present.LeaseStatus == lease.StatusTypeLocked
		for name, text := range present.Metadata {
			if strings.EqualFold(name, azureLockKey) {
				record, _ = base64.StdEncoding.DecodeString(*text) // a damaged record is someone else's
			}
		}
		return err
	})
	if errors.Is(err, ErrNoState) {
		err = nil
	}
	return record, found, err
}

func (l *azureLock) erase(ctx context.Context, _ []byte) error {
	if _, err := l.state.read(ctx); l.created && errors.Is(err, ErrNoState) { // an empty blob would show as a workspace
		return l.state.remove(ctx)
	}
	return l.state.withBlob(ctx, func(b *blockblob.Client) error {
		leases, err := lease.NewBlobClient(b, &lease.BlobClientOptions{LeaseID: new(l.state.lease)})
		if err == nil {
			err = l.setRecord(ctx, b, nil)
		}
		if err == nil {
			_, err = leases.ReleaseLease(ctx, nil)
			l.state.lease = ""
		}
		return err
	})
}
