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
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/hashicorp/go-retryablehttp"

	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

// azureState is a state in Azure Blob Storage.
type azureState struct {
	blob    *blob.Client
	address string // Without the SAS token.
}

// azureSchema includes the settings of Entra ID, which a key or SAS token overrides.
func azureSchema() schema {
	return schema{
		aText: {
			"storage_account_name", "container_name", "key", "access_key", "sas_token", "environment", "metadata_host",
			"resource_group_name", "subscription_id", "tenant_id", "client_id", "client_secret",
		},
		aFlag:  {"snapshot", "use_azuread_auth", "use_oidc", "use_msi", "use_cli"},
		aCount: {"timeout_seconds"},
	}
}

// openAzure reads with an access key or a SAS token. The engines each choose among the ways of
// Entra ID in an order of their own, so those are left to them.
func (c *Client) openAzure(ctx context.Context, ref state.Location) (object, error) {
	config := settings(ref.Config)
	key := cmp.Or(config.text("access_key"), ref.Env["ARM_ACCESS_KEY"])
	sas := cmp.Or(config.text("sas_token"), ref.Env["ARM_SAS_TOKEN"])
	switch err := config.exactly(azureSchema()); {
	case err != nil:
		return nil, err
	case config.require("storage_account_name", "container_name", "key") != nil:
		return nil, useEngine("a partial configuration")
	case ref.Env["ARM_USE_DNS_ZONE_ENDPOINT"] != "":
		return nil, useEngine("looking up a storage account's address")
	case (key == "") == (sas == ""), config.flag("use_azuread_auth"), ref.Env["ARM_USE_AZUREAD"] != "":
		return nil, useEngine("Azure credentials other than one access key or SAS token")
	}
	transport, err := c.transports.Transport(ref.Env, cloud.TLS{})
	if err != nil {
		return nil, err
	}
	address, err := c.azureAddress(ctx, ref, transport)
	if err != nil {
		return nil, err
	}
	options := &blob.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: &http.Client{Transport: transport},
		Retry:     policy.RetryOptions{MaxRetries: requestAttempts - 1, RetryDelay: c.pause, MaxRetryDelay: c.longestPause()},
	}}
	state := azureState{address: address}
	if sas != "" {
		state.blob, err = blob.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(sas, "?"), options)
		return state, withoutURL(err)
	}
	credential, err := blob.NewSharedKeyCredential(config.text("storage_account_name"), key)
	if err != nil {
		return nil, errors.New("the Azure access key is not base64")
	}
	state.blob, err = blob.NewClientWithSharedKeyCredential(address, credential, options)
	return state, err
}

func (c *Client) azureAddress(ctx context.Context, ref state.Location, transport http.RoundTripper) (string, error) {
	config := settings(ref.Config)
	domain, err := azureDomain(cmp.Or(config.text("environment"), ref.Env["ARM_ENVIRONMENT"]))
	if host := cmp.Or(config.text("metadata_host"), ref.Env["ARM_METADATA_HOSTNAME"], ref.Env["ARM_METADATA_HOST"]); host != "" {
		domain, err = c.azureClouds.Try(host, func() (string, error) { return askAzureDomain(ctx, c.retrying(transport), host) })
	}
	name := config.text("key")
	if ref.WorkspaceName() != state.DefaultWorkspace {
		name += "env:" + ref.WorkspaceName()
	}
	address := url.URL{
		Scheme: "https", Host: config.text("storage_account_name") + ".blob." + domain,
		Path: "/" + config.text("container_name") + "/" + name,
	}
	return address.String(), err
}

func azureDomain(environment string) (string, error) {
	switch environment {
	case "", "public":
		return "core.windows.net", nil
	case "usgovernment":
		return "core.usgovcloudapi.net", nil
	case "china":
		return "core.chinacloudapi.cn", nil
	}
	return "", useEngine("the Azure environment " + environment)
}

// askAzureDomain asks the resource manager of a private cloud where its storage accounts are.
func askAzureDomain(ctx context.Context, client *retryablehttp.Client, host string) (string, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, "https://"+host+"/metadata/endpoints?api-version=2022-09-01", nil)
	if err != nil {
		return "", useEngine("this metadata_host")
	}
	response, err := client.Do(request)
	if err != nil {
		return "", fmt.Errorf("asking metadata_host for Azure's addresses: %w", err)
	}
	defer response.Body.Close()
	var cloud struct{ Suffixes struct{ Storage string } }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&cloud) != nil || cloud.Suffixes.Storage == "" {
		return "", useEngine("the answer of this metadata_host")
	}
	return cloud.Suffixes.Storage, nil
}

func (s azureState) String() string { return s.address }

func (s azureState) read(ctx context.Context) ([]byte, error) {
	response, err := s.blob.DownloadStream(ctx, nil)
	switch {
	case err == nil:
		return readBody(response.Body)
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return nil, ErrNoState
	case bloberror.HasCode(err, bloberror.ContainerNotFound):
		return nil, ErrNoBucket
	}
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok { // Its own text is a page long, and may quote the signature.
		return nil, fmt.Errorf("the server answered %d %s", answer.StatusCode, answer.ErrorCode)
	}
	return nil, withoutURL(err)
}
