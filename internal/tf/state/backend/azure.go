package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/hashicorp/go-retryablehttp"

	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

// azureState is a state in Azure Blob Storage.
type azureState struct {
	client  *Client
	config  azureSettings // With the settings of bootstrap.
	cloud   azureCloud
	options azcore.ClientOptions
	name    string // Of the blob.

	tokens    *entraTokens // Nil with an access key or a SAS token.
	connected *container.Client
	lease     string // The ID of the lease that furrow holds on the blob.
}

// azureCloud has the addresses of one of Azure's clouds.
type azureCloud struct {
	storageDomain, authority string
	manager, managerScope    string // Of the resource manager.
}

// azureSchema lists the engines' settings that furrow honours, or that have no bearing on a read.
func azureSchema() schema {
	return schema{
		aText: {
			"storage_account_name", "container_name", "key", "access_key", "sas_token", "environment", "metadata_host",
			"resource_group_name", "subscription_id", "tenant_id", "client_id", "client_secret",
			"oidc_token", "oidc_token_file_path", "oidc_request_url", "oidc_request_token",
		},
		aFlag:  {"snapshot", "use_azuread_auth", "use_oidc", "use_msi", "use_cli"},
		aCount: {"timeout_seconds"},
	}
}

// checkDirectAzure returns ErrUseEngine unless furrow is sure to read as the engine would: with one access key or SAS
// token, or as a service principal that is named beyond doubt.
func checkDirectAzure(ref state.Location) error {
	config := azureSettings{engineConfig("azurerm", ref.Config), ref.Env}
	key, sas := config.value("access_key") != "", config.value("sas_token") != ""
	switch err := config.exactly(azureSchema()); {
	case err != nil:
		return err
	case config.require("storage_account_name", "container_name", "key") != nil:
		return useEngine("a partial configuration")
	case config.checkEncryption() != nil:
		return config.checkEncryption()
	case key != sas && !config.usesEntraForBlobs(), !key && !sas && config.isSureOfEntra():
		return nil
	}
	return useEngine("these Azure credentials")
}

func (c *Client) openAzure(ctx context.Context, ref state.Location) (*azureState, error) {
	config := azureSettings{ref.Config, ref.Env}
	switch err := cmp.Or(config.require("storage_account_name", "container_name", "key"), config.check(azureSchema())); {
	case err != nil:
		return nil, err
	case config.on("lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT"):
		return nil, useEngine("looking up a storage account's address")
	}
	transport, err := c.transports.Transport(ref.Env, cloud.TLS{})
	if err != nil {
		return nil, err
	}
	s := &azureState{client: c, config: config, name: config.text("key"), options: azcore.ClientOptions{
		Transport: &http.Client{Transport: transport},
		Retry:     policy.RetryOptions{MaxRetries: requestAttempts - 1, RetryDelay: c.pause, MaxRetryDelay: c.longestPause()},
	}}
	if ref.WorkspaceName() != state.DefaultWorkspace {
		s.name += azureWorkspaceInfix + ref.WorkspaceName()
	}
	s.cloud, err = knownAzureCloud(config.value("environment"))
	if host := config.value("metadata_host", "ARM_METADATA_HOSTNAME"); host != "" {
		s.cloud, err = c.azureClouds.Try(host, func() (azureCloud, error) { return askAzureCloud(ctx, c.retrying(transport), host) })
	}
	if err == nil && config.sas() == "" && config.accessKey() == "" {
		s.tokens, err = c.entraTokens(ref.Env, entraSignInOf(ref, config, s.cloud.authority))
	}
	return s, err
}

const azureWorkspaceInfix = "env:"

func (s azureSettings) sas() string       { return strings.TrimPrefix(s.value("sas_token"), "?") }
func (s azureSettings) accessKey() string { return s.value("access_key") }

func (s azureSettings) checkEncryption() error {
	if s.value("customer_provided_key") != "" || s.value("encryption_scope") != "" {
		return useEngine("a customer-provided key or an encryption scope")
	}
	return nil
}

func knownAzureCloud(environment string) (azureCloud, error) {
	known := func(storage, login, manager string) (azureCloud, error) {
		return azureCloud{storage, "https://" + login + "/", "https://" + manager, "https://" + manager + "//.default"}, nil
	}
	switch environment {
	case "", "public":
		return known("core.windows.net", "login.microsoftonline.com", "management.azure.com")
	case "usgovernment":
		return known("core.usgovcloudapi.net", "login.microsoftonline.us", "management.usgovcloudapi.net")
	case "china":
		return known("core.chinacloudapi.cn", "login.chinacloudapi.cn", "management.chinacloudapi.cn")
	}
	return azureCloud{}, useEngine("the Azure environment " + environment)
}

// askAzureCloud asks the resource manager of a private cloud for its addresses.
func askAzureCloud(ctx context.Context, client *retryablehttp.Client, host string) (azureCloud, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, "https://"+host+"/metadata/endpoints?api-version=2022-09-01", nil)
	if err != nil {
		return azureCloud{}, useEngine("this metadata_host")
	}
	response, err := client.Do(request)
	if err != nil {
		return azureCloud{}, fmt.Errorf("asking metadata_host for Azure's addresses: %w", err)
	}
	defer response.Body.Close()
	var answer struct {
		ResourceManager string
		Suffixes        struct{ Storage string }
		Authentication  struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Suffixes.Storage == "" {
		return azureCloud{}, useEngine("the answer of this metadata_host")
	}
	manager := strings.TrimRight(cmp.Or(answer.ResourceManager, "https://"+host), "/")
	audience := append(answer.Authentication.Audiences, manager+"/")[0]
	return azureCloud{answer.Suffixes.Storage, answer.Authentication.LoginEndpoint, manager, audience + "/.default"}, nil
}

func (s *azureState) containerURL() *url.URL {
	return &url.URL{Scheme: "https", Host: s.config.text("storage_account_name") + ".blob." + s.cloud.storageDomain, Path: "/" + s.config.text("container_name")}
}

func (s *azureState) String() string {
	address := s.containerURL()
	address.Path += "/" + s.name
	return address.String()
}

// container connects at the first use, since that may take a key of an account that bootstrap has yet to create.
// Without use_azuread_auth the engines, too, use their sign-in only to fetch that key.
func (s *azureState) container(ctx context.Context) (_ *container.Client, err error) {
	address, options, key := s.containerURL().String(), &container.ClientOptions{ClientOptions: s.options}, s.config.accessKey()
	switch {
	case s.connected != nil:
		return s.connected, nil
	case s.config.sas() != "":
		s.connected, err = container.NewClientWithNoCredential(address+"?"+s.config.sas(), options)
		return s.connected, withoutURL(err)
	case key == "" && (s.config.usesEntraForBlobs() || !s.hasManager()):
		s.connected, err = container.NewClient(address, s.tokens, options)
		return s.connected, err
	case key == "":
		if key, err = s.fetchAccessKey(ctx); err != nil {
			return nil, err
		}
	}
	credential, err := container.NewSharedKeyCredential(s.config.text("storage_account_name"), key)
	if err != nil {
		return nil, errors.New("the Azure access key is not base64")
	}
	s.connected, err = container.NewClientWithSharedKeyCredential(address, credential, options)
	return s.connected, err
}

// withBlob calls use with the state's blob, and words its error.
func (s *azureState) withBlob(ctx context.Context, use func(*blockblob.Client) error) error {
	if err := s.config.checkEncryption(); err != nil {
		return err
	}
	blobs, err := s.container(ctx)
	if err != nil {
		return err
	}
	return azureError(use(blobs.NewBlockBlobClient(s.name)))
}

func (s *azureState) read(ctx context.Context) (content []byte, _ error) {
	err := s.withBlob(ctx, func(blob *blockblob.Client) error {
		response, err := blob.DownloadStream(ctx, nil)
		if err == nil {
			content, err = readBody(response.Body)
		}
		return err
	})
	return content, err
}

// azureRefusal is an answer of Azure that is no success. The SDK's own text is a page long, and may quote a signature.
type azureRefusal struct {
	status int
	code   string
}

func (r azureRefusal) Error() string {
	return fmt.Sprintf("the server answered %d %s", r.status, r.code)
}

func azureError(err error) error {
	switch answer, answered := errors.AsType[*azcore.ResponseError](err); {
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return ErrNoState
	case bloberror.HasCode(err, bloberror.ContainerNotFound):
		return errNeedsBootstrap()
	case answered:
		return azureRefusal{answer.StatusCode, answer.ErrorCode}
	}
	return withoutURL(err)
}

// refusedWith reports whether Azure has answered with a status.
func refusedWith(err error, status int) bool {
	refusal, ok := errors.AsType[azureRefusal](err)
	return ok && refusal.status == status
}
