package backend

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/google/uuid"
)

func azureBootstrapSchema() schema {
	return schema{
		aText: {
			"location", "account_kind", "account_tier", "account_replication_type", "access_tier", "minimum_tls_version",
			"msi_resource_id", "principal_id",
		},
		aFlag: {
			"skip_resource_group_creation", "skip_storage_account_creation", "skip_container_creation", "skip_versioning",
			"enable_soft_delete", "allow_blob_public_access", "assign_blob_data_role",
		},
		aCount: {"soft_delete_retention_days"},
		aTable: {"tags"},
	}
}

// bootstrap creates the account and its resource group through the resource manager, if that can be reached, and then the container.
func (s *azureState) bootstrap(ctx context.Context, policy Policy) error {
	if err := s.checkBootstrapSettings(); err != nil {
		return err
	}
	wanted, address := s.config.fingerprint("azurerm"), s.containerURL()
	if s.hasManager() {
		err := s.client.once(address.Host, wanted, func() error { return s.client.ensure(ctx, s.accountPlan(), policy) })
		if refusedWith(err, http.StatusForbidden) && s.containerServes(ctx) { // The role that state needs cannot describe the account.
			return nil
		} else if err != nil {
			return err
		}
	}
	if s.config.flag("skip_container_creation") {
		return nil
	}
	return s.client.once(address.String(), wanted, func() error {
		return s.client.ensure(ctx, bucketPlan{name: "Azure container " + address.String(), exists: s.containerExists, create: s.createContainer}, policy)
	})
}

func (s *azureState) checkBootstrapSettings() error {
	if err := s.config.check(azureBootstrapSchema()); err != nil {
		return err
	}
	if days := s.retentionDays(); days < 1 || days > 365 {
		return errors.New("remote_state.config: soft_delete_retention_days must be from 1 to 365")
	}
	if version := s.tlsVersion(); version != "TLS1_2" && version != "TLS1_3" {
		return errors.New(`remote_state.config: minimum_tls_version must be "TLS1_2" or "TLS1_3"`)
	}
	return nil
}

func (s *azureState) tlsVersion() string {
	return cmp.Or(s.config.text("minimum_tls_version"), "TLS1_2")
}

func (s *azureState) retentionDays() int {
	days, _ := s.config.count("soft_delete_retention_days")
	return cmp.Or(days, 7)
}

func (s *azureState) accountPlan() bucketPlan {
	features := s.config.wanted(feature{
		name: "versioning", skipKey: "skip_versioning", present: s.versioned,
		apply: func(ctx context.Context) error {
			return s.changeBlobService(ctx, map[string]json.RawMessage{"isVersioningEnabled": json.RawMessage("true")})
		},
	})
	if s.config.flag("enable_soft_delete") {
		kept := retentionPolicy{Enabled: true, Days: s.retentionDays()}
		features = append(features, feature{
			name: "soft delete", skipKey: "enable_soft_delete",
			present: func(ctx context.Context) (bool, error) {
				properties, err := s.blobService(ctx)
				return properties.DeleteRetentionPolicy == kept && properties.ContainerDeleteRetentionPolicy == kept, err
			},
			apply: func(ctx context.Context) error {
				text, _ := json.Marshal(kept) // it cannot fail
				return s.changeBlobService(ctx, map[string]json.RawMessage{"deleteRetentionPolicy": text, "containerDeleteRetentionPolicy": text})
			},
		})
	}
	if s.config.flag("assign_blob_data_role") {
		features = append(features, feature{
			name: "the role Storage Blob Data Contributor", skipKey: "assign_blob_data_role", present: s.hasBlobRole, apply: s.assignBlobRole,
		})
	}
	return bucketPlan{
		name: "Azure storage account " + s.config.text("storage_account_name"), create: s.createAccount, features: features,
		exists: func(ctx context.Context) (bool, error) {
			exists, err := s.resourceExists(ctx, s.accountPath()+storageAPI)
			if err == nil && !exists && s.config.flag("skip_storage_account_creation") {
				err = fmt.Errorf("%w, and skip_storage_account_creation forbids creating it", ErrNoBucket)
			}
			return exists, err
		},
	}
}

// The versions of the resource manager's interfaces.
const (
	groupsAPI  = "?api-version=2021-04-01"
	storageAPI = "?api-version=2024-01-01"
	rolesAPI   = "?api-version=2022-04-01"
)

// hasManager reports whether the settings are enough to reach the account through the resource manager.
func (s *azureState) hasManager() bool {
	return s.tokens != nil && s.subscription() != "" && s.config.value("resource_group_name") != ""
}

func (s *azureState) subscription() string {
	return s.config.value("subscription_id", "AZURE_SUBSCRIPTION_ID")
}

func (s *azureState) groupPath() string {
	return "/subscriptions/" + url.PathEscape(s.subscription()) + "/resourceGroups/" + url.PathEscape(s.config.value("resource_group_name"))
}

func (s *azureState) accountPath() string {
	return s.groupPath() + "/providers/Microsoft.Storage/storageAccounts/" + url.PathEscape(s.config.text("storage_account_name"))
}

// askManager sends a request to the resource manager, and waits for work that goes on after the answer. body may be nil.
func askManager[Answer, Body any](ctx context.Context, s *azureState, method, path string, body *Body) (answer Answer, _ error) {
	bearer := runtime.NewBearerTokenPolicy(s.tokens, []string{s.cloud.managerScope}, nil)
	pipeline := runtime.NewPipeline("furrow", "v1.0.0", runtime.PipelineOptions{PerRetry: []policy.Policy{bearer}}, &s.options)
	request, err := runtime.NewRequest(ctx, method, s.cloud.manager+path)
	if err == nil && body != nil {
		err = runtime.MarshalAsJSON(request, body)
	}
	if err != nil {
		return answer, err
	}
	response, err := pipeline.Do(request)
	switch {
	case err != nil:
		return answer, azureError(err)
	case response.StatusCode/100 != 2:
		return answer, managerError(response)
	case response.StatusCode != http.StatusAccepted:
		return answer, runtime.UnmarshalAsJSON(response, &answer)
	}
	poller, err := runtime.NewPoller[Answer](response, pipeline, nil)
	if err == nil {
		answer, err = poller.PollUntilDone(ctx, &runtime.PollUntilDoneOptions{Frequency: 2 * time.Second})
	}
	return answer, azureError(err)
}

// managerError keeps the resource manager's message, which says what is wrong with a setting and holds no secret.
func managerError(response *http.Response) error {
	var answer struct {
		Error struct{ Code, Message string }
	}
	_ = runtime.UnmarshalAsJSON(response, &answer) // the status says enough without it
	return azureRefusal{response.StatusCode, strings.TrimSuffix(answer.Error.Code+": "+answer.Error.Message, ": ")}
}

// nothing is the body of a request that has none, and an answer that is not needed.
type nothing struct{}

// resource is the body that creates or changes a resource.
type resource[Properties any] struct {
	Location   string            `json:"location,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	SKU        map[string]string `json:"sku,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	Properties Properties        `json:"properties"`
}

func putResource[Properties any](ctx context.Context, s *azureState, path string, body resource[Properties]) error {
	_, err := askManager[nothing](ctx, s, http.MethodPut, path, &body)
	return err
}

func (s *azureState) resourceExists(ctx context.Context, path string) (bool, error) {
	_, err := askManager[nothing, nothing](ctx, s, http.MethodGet, path, nil)
	if refusedWith(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (s *azureState) createAccount(ctx context.Context) error {
	if err := s.config.require("location"); err != nil {
		return err
	}
	location := s.config.text("location")
	if !s.config.flag("skip_resource_group_creation") {
		exists, err := s.resourceExists(ctx, s.groupPath()+groupsAPI)
		if err == nil && !exists {
			s.client.log.Info("Creating the Azure resource group " + s.config.value("resource_group_name"))
			err = putResource(ctx, s, s.groupPath()+groupsAPI, resource[nothing]{Location: location})
		}
		if err != nil {
			return fmt.Errorf("its resource group (see skip_resource_group_creation): %w", err)
		}
	}
	type properties struct {
		AccessTier        string `json:"accessTier,omitempty"`
		MinimumTLSVersion string `json:"minimumTlsVersion"`
		PublicAccess      bool   `json:"allowBlobPublicAccess"`
		HTTPSOnly         bool   `json:"supportsHttpsTrafficOnly"`
	}
	tier, accessTier := cmp.Or(s.config.text("account_tier"), "Standard"), s.config.text("access_tier")
	if tier == "Standard" {
		accessTier = cmp.Or(accessTier, "Hot")
	}
	return putResource(ctx, s, s.accountPath()+storageAPI, resource[properties]{
		Location: location, Kind: cmp.Or(s.config.text("account_kind"), "StorageV2"), Tags: s.config.table("tags"),
		SKU:        map[string]string{"name": tier + "_" + cmp.Or(s.config.text("account_replication_type"), "LRS")},
		Properties: properties{accessTier, s.tlsVersion(), s.config.flag("allow_blob_public_access"), true},
	})
}

type retentionPolicy struct {
	Enabled bool `json:"enabled"`
	Days    int  `json:"days"`
}

type blobServiceProperties struct {
	IsVersioningEnabled                                   bool
	DeleteRetentionPolicy, ContainerDeleteRetentionPolicy retentionPolicy
}

func (s *azureState) blobServicePath() string { return s.accountPath() + "/blobServices/default" }

func (s *azureState) blobService(ctx context.Context) (blobServiceProperties, error) {
	service, err := askManager[resource[blobServiceProperties], nothing](ctx, s, http.MethodGet, s.blobServicePath()+storageAPI, nil)
	return service.Properties, err
}

// changeBlobService sets some properties, and writes the others back as they are.
func (s *azureState) changeBlobService(ctx context.Context, changed map[string]json.RawMessage) error {
	type properties = map[string]json.RawMessage
	service, err := askManager[resource[properties], nothing](ctx, s, http.MethodGet, s.blobServicePath()+storageAPI, nil)
	if err != nil {
		return err
	}
	for name, present := range service.Properties {
		if changed[name] == nil {
			changed[name] = present
		}
	}
	return putResource(ctx, s, s.blobServicePath()+storageAPI, resource[properties]{Properties: changed})
}

func (s *azureState) fetchAccessKey(ctx context.Context) (string, error) {
	answer, err := askManager[struct{ Keys []struct{ Value string } }, nothing](ctx, s, http.MethodPost, s.accountPath()+"/listKeys"+storageAPI, nil)
	if err != nil || len(answer.Keys) == 0 {
		return "", fmt.Errorf("fetching the storage account's key, which use_azuread_auth would spare: %w", cmp.Or(err, errors.New("it has none")))
	}
	return answer.Keys[0].Value, nil
}

func (s *azureState) containerPath() string {
	return s.blobServicePath() + "/containers/" + url.PathEscape(s.config.text("container_name")) + storageAPI
}

// containerExists prefers the resource manager, since a new role on the blobs takes minutes to work.
func (s *azureState) containerExists(ctx context.Context) (bool, error) {
	if s.hasManager() {
		return s.resourceExists(ctx, s.containerPath())
	}
	err := s.listOneBlob(ctx)
	switch {
	case errors.Is(err, ErrNoBucket):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("%w; creating a storage account takes an Entra sign-in, subscription_id and resource_group_name", err)
	}
	return true, nil
}

func (s *azureState) containerServes(ctx context.Context) bool { return s.listOneBlob(ctx) == nil }

// listOneBlob needs no more rights than the engines do, which list the workspaces.
func (s *azureState) listOneBlob(ctx context.Context) error {
	blobs, err := s.container(ctx)
	if err == nil {
		_, err = blobs.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{MaxResults: new(int32(1))}).NextPage(ctx)
	}
	return azureError(err)
}

func (s *azureState) createContainer(ctx context.Context) error {
	if s.hasManager() {
		return putResource(ctx, s, s.containerPath(), resource[nothing]{})
	}
	blobs, err := s.container(ctx)
	if err == nil {
		_, err = blobs.Create(ctx, nil)
	}
	if err = azureError(err); refusedWith(err, http.StatusConflict) && s.containerServes(ctx) { // Another run was quicker.
		return nil
	}
	return err
}

// blobContributor is the ID of the built-in role Storage Blob Data Contributor.
const blobContributor = "ba92f5b4-2d11-453d-a403-e96b0029c9fe"

type roleAssignment struct {
	Role          string `json:"roleDefinitionId"`
	Principal     string `json:"principalId"`
	PrincipalType string `json:"principalType,omitempty"`
}

// blobRole assigns the role to principal_id, or else to whoever has signed in.
func (s *azureState) blobRole(ctx context.Context) (roleAssignment, error) {
	wanted := roleAssignment{
		Role:      "/subscriptions/" + s.subscription() + "/providers/Microsoft.Authorization/roleDefinitions/" + blobContributor,
		Principal: s.config.text("principal_id"),
	}
	if wanted.Principal != "" {
		return wanted, nil
	}
	token, err := s.tokens.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{s.cloud.managerScope}})
	if err != nil {
		return wanted, err
	}
	var claims struct{ OID, IDTyp string }
	payload, _ := base64.RawURLEncoding.DecodeString(append(strings.Split(token.Token, "."), "")[1])
	if json.Unmarshal(payload, &claims) != nil || claims.OID == "" {
		return wanted, errors.New("the token does not say who has signed in: set principal_id")
	}
	wanted.Principal, wanted.PrincipalType = claims.OID, map[string]string{"app": "ServicePrincipal", "user": "User"}[claims.IDTyp]
	return wanted, nil
}

func (s *azureState) roleAssignmentsPath() string {
	return s.accountPath() + "/providers/Microsoft.Authorization/roleAssignments"
}

func (s *azureState) hasBlobRole(ctx context.Context) (bool, error) {
	wanted, err := s.blobRole(ctx)
	if err != nil {
		return false, err
	}
	filter := "&$filter=" + url.PathEscape("principalId eq '"+wanted.Principal+"'")
	listed, err := askManager[struct{ Value []resource[roleAssignment] }, nothing](ctx, s, http.MethodGet, s.roleAssignmentsPath()+rolesAPI+filter, nil)
	return slices.ContainsFunc(listed.Value, func(r resource[roleAssignment]) bool { return strings.HasSuffix(r.Properties.Role, blobContributor) }), err
}

func (s *azureState) assignBlobRole(ctx context.Context) error {
	wanted, err := s.blobRole(ctx)
	if err != nil {
		return err
	}
	name := uuid.NewSHA1(uuid.NameSpaceURL, []byte(s.accountPath()+wanted.Principal)) // the same in every run
	err = putResource(ctx, s, s.roleAssignmentsPath()+"/"+name.String()+rolesAPI, resource[roleAssignment]{Properties: wanted})
	if refusedWith(err, http.StatusConflict) { // It has the role by another name.
		return nil
	}
	return err
}
