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
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// The SDK finds managed identities and the Azure CLI through the environment of its process, so tokens are fetched in a
// child that has the unit's.
const azureTokenTask proc.Isolated[azureTokenRequest, azcore.AccessToken] = "azure"

func init() { azureTokenTask.Serve(fetchAzureToken) }

// An entraMethod is a way to sign in to Entra ID.
type entraMethod string

// The methods, in the order in which they are chosen.
const (
	byClientSecret    entraMethod = "a client secret"
	byCertificate     entraMethod = "a client certificate"
	byManagedIdentity entraMethod = "a managed identity"
	byOIDC            entraMethod = "OIDC"
	byCLI             entraMethod = "the Azure CLI"
)

// entraSignIn says as whom to sign in.
type entraSignIn struct {
	Method                    entraMethod
	Authority, Tenant, Client string
	Secret                    string // the client's, or the password of its certificate
	CertificateFile           string
	IdentityResource          string // of a managed identity

	// The assertion of OIDC is given, or is in a file, or is handed out by the CI system at RequestURL.
	Assertion, AssertionFile string
	RequestURL, RequestToken string
	ServiceConnection        string // in Azure Pipelines
}

type azureTokenRequest struct {
	entraSignIn
	Scope string
}

// azureSettings reads a setting, or else its ARM_ variable.
type azureSettings struct {
	settings
	env proc.Env
}

// value also tries further variables.
func (s azureSettings) value(key string, variables ...string) string {
	found := cmp.Or(s.text(key), s.env["ARM_"+strings.ToUpper(key)])
	for _, name := range variables {
		found = cmp.Or(found, s.env[name])
	}
	return found
}

func (s azureSettings) on(key string, variables ...string) bool {
	on, _ := strconv.ParseBool(s.value(key, variables...))
	return on
}

func (s azureSettings) usesEntraForBlobs() bool { return s.on("use_azuread_auth", "ARM_USE_AZUREAD") }

// entraSignInOf chooses as Terragrunt does. It also takes the AZURE_ variables that the engines ignore.
func entraSignInOf(ref state.Location, s azureSettings, authority string) entraSignIn {
	in := entraSignIn{
		Authority: authority, Tenant: s.value("tenant_id", "AZURE_TENANT_ID"),
		Client: cmp.Or(s.value("client_id"), trimmedFile(ref, s.value("client_id_file_path")), s.env["AZURE_CLIENT_ID"]),
		Secret: cmp.Or(s.value("client_secret"), trimmedFile(ref, s.value("client_secret_file_path")), s.env["AZURE_CLIENT_SECRET"]),
	}
	switch certificate, tokenFile := s.value("client_certificate_path"), s.value("oidc_token_file_path", "AZURE_FEDERATED_TOKEN_FILE"); {
	case in.Secret != "" && in.Client != "":
		in.Method = byClientSecret
	case certificate != "":
		in.Method, in.CertificateFile, in.Secret = byCertificate, ref.Path(certificate), s.value("client_certificate_password")
	case s.on("use_msi"):
		in.Method, in.IdentityResource = byManagedIdentity, s.value("msi_resource_id", "AZURE_MSI_RESOURCE_ID")
	case s.on("use_oidc") || tokenFile != "" && s.value("use_oidc") == "":
		in.Method, in.Assertion = byOIDC, s.value("oidc_token")
		if tokenFile != "" {
			in.AssertionFile = ref.Path(tokenFile)
		}
		in.RequestURL = s.value("oidc_request_url", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI")
		in.RequestToken = s.value("oidc_request_token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN")
		in.ServiceConnection = s.value("ado_pipeline_service_connection_id", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID")
	default:
		in.Method = byCLI
	}
	return in
}

func trimmedFile(ref state.Location, path string) string {
	if path == "" {
		return ""
	}
	content, _ := os.ReadFile(ref.Path(path)) // signing in without it fails
	return strings.TrimSpace(string(content))
}

// isSureOfEntra reports whether the engines would sign in as furrow does. They try the methods in orders of their own,
// so that takes a configuration that names one service principal, and one way to be it.
func (s azureSettings) isSureOfEntra() bool {
	for _, key := range []string{"client_certificate", "client_certificate_path", "client_id_file_path", "client_secret_file_path"} {
		if s.value(key) != "" {
			return false
		}
	}
	secret, oidc := s.value("client_secret") != "", s.on("use_oidc")
	return s.usesEntraForBlobs() && s.value("tenant_id") != "" && s.value("client_id") != "" && secret != oidc &&
		!s.on("use_msi") && !s.on("use_aks_workload_identity") && (secret || s.env["AZURE_CLIENT_SECRET"] == "")
}

// entraTokens is the credential of one sign-in. It keeps each token until shortly before its end.
type entraTokens struct {
	env    proc.Env
	signIn entraSignIn

	mu     sync.Mutex
	tokens map[string]azcore.AccessToken // by scope
}

var errEntra = errors.New("signing in to Azure")

func (c *Client) entraTokens(env proc.Env, signIn entraSignIn) (*entraTokens, error) {
	key, err := azureTokenTask.Key(env, azureTokenRequest{entraSignIn: signIn})
	if err != nil {
		return nil, err
	}
	return c.entra.Do(key, func() (*entraTokens, error) {
		return &entraTokens{env: env, signIn: signIn, tokens: map[string]azcore.AccessToken{}}, nil
	})
}

func (t *entraTokens) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	scope := options.Scopes[0]
	if time.Until(t.tokens[scope].ExpiresOn) < 5*time.Minute {
		token, err := azureTokenTask.Call(ctx, t.env, azureTokenRequest{t.signIn, scope})
		if err != nil {
			return token, fmt.Errorf("%w with %s: %w", errEntra, t.signIn.Method, err)
		}
		t.tokens[scope] = token
	}
	return t.tokens[scope], nil
}

func fetchAzureToken(ctx context.Context, request azureTokenRequest) (azcore.AccessToken, error) {
	credential, err := request.credential()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{request.Scope}})
}

func (in entraSignIn) credential() (azcore.TokenCredential, error) {
	// The authority is a known cloud's or the user's own, so it needs no check against the public cloud's list.
	options := azcore.ClientOptions{Cloud: azcloud.Configuration{ActiveDirectoryAuthorityHost: in.Authority}}
	switch in.Method {
	case byClientSecret:
		return azidentity.NewClientSecretCredential(in.Tenant, in.Client, in.Secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case byCertificate:
		content, err := os.ReadFile(in.CertificateFile)
		if err != nil {
			return nil, err
		}
		certificates, key, err := azidentity.ParseCertificates(content, []byte(in.Secret))
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientCertificateCredential(in.Tenant, in.Client, certificates, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case byManagedIdentity:
		identity := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if in.IdentityResource != "" {
			identity.ID = azidentity.ResourceID(in.IdentityResource)
		} else if in.Client != "" {
			identity.ID = azidentity.ClientID(in.Client)
		}
		return azidentity.NewManagedIdentityCredential(identity)
	case byOIDC:
		if in.ServiceConnection != "" && in.Assertion == "" && in.AssertionFile == "" {
			return azidentity.NewAzurePipelinesCredential(in.Tenant, in.Client, in.ServiceConnection, in.RequestToken,
				&azidentity.AzurePipelinesCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
		}
		return azidentity.NewClientAssertionCredential(in.Tenant, in.Client, in.assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	}
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: in.Tenant})
}

// assertion returns the OIDC token that proves who the client is. GitHub Actions hands one out on request.
func (in entraSignIn) assertion(ctx context.Context) (string, error) {
	switch {
	case in.Assertion != "":
		return in.Assertion, nil
	case in.AssertionFile != "":
		content, err := os.ReadFile(in.AssertionFile)
		return strings.TrimSpace(string(content)), err
	}
	address, err := url.Parse(in.RequestURL)
	if err != nil || in.RequestURL == "" || in.RequestToken == "" {
		return "", errors.New("set oidc_token, oidc_token_file_path, or oidc_request_url and oidc_request_token")
	}
	query := address.Query()
	query.Set("audience", cmp.Or(query.Get("audience"), "api://AzureADTokenExchange"))
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", withoutURL(err)
	}
	request.Header.Set("Authorization", "Bearer "+in.RequestToken)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", withoutURL(err)
	}
	defer response.Body.Close()
	var answer struct{ Value string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("oidc_request_url answered %s, and gave no token", response.Status)
	}
	return answer.Value, nil
}
