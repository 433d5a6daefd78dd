package mask

import (
	"strings"
	"testing"
)

func TestSecretsAreHidden(t *testing.T) {
	for _, text := range []string{
		"password: hunter2",
		`args: ["--password", "hunter2"]`,
		"args:\n- --db-password\n- hunter2",
		"env: [{key: DB_PASSWORD, value: hunter2}]",
		"run: mysql -uroot -phunter2 shop",
		"run: curl -u admin:hunter2 localhost",
		"xml: <db><password>hunter2</password></db>",
		"conf: |\n  requirepass hunter2",
		"sql: CREATE USER a IDENTIFIED BY 'hunter2'",
		"psk: hunter2",
		"db: bob:hunter2@db:5432/shop",
		"db: jdbc:oracle:thin:bob/hunter2@db",
		"db:\r\n  rootPassword: 'hunter2' # old\r\n",
		`"api-key": "hunter2",`,
		"  # password: hunter2",
		"user: x # the token: hunter2",
		"adminPassword: >-\n  one\n\n  hunter2: x\n  # hunter2\nnext: 1",
		"password:\n  hunter2",
		"password: \"one\n  hunter2\"",
		"secrets:\n  a:\n    b: hunter2\n  c:\n  - hunter2\n  d: |\n    hunter2: x",
		"tokens:\n- hunter2\n- hunter2",
		"env:\n- name: DB_PASSWORD\n  value: hunter2",
		"env:\n  - value: hunter2\n    name: API_TOKEN",
		"env: [{name: DB_PASSWORD, value: hunter2}]",
		"- op: add\n  path: /spec/values/db/password\n  value: hunter2",
		"values: {db: {password: hunter2}}",
		`{"spec":{"password":"hunter2"}}`,
		`last-applied: "{\"password\":\"hunter2\"}"`,
		"kind: Secret\ndata:\n  values.yaml: hunter2\n",
		"stringData: {a: hunter2}\nkind: Secret",
		`{"kind": "Secret", "data": {"a": "hunter2"}}`,
		"items:\n- data:\n    a: hunter2\n  # note\n  kind: Secret",
		"common: &pw hunter2\npassword: *pw",
		"url: postgres://app:hunter2@db/app",
		"url: https://app:hun/hunter2@host/app",
		"url: https://hunter2@host/app",
		"url: https://host/values.yaml?sig=hunter2",
		"slack: https://hooks.slack.com/services/T0/B0/hunter2",
		"args:\n- --db-password=hunter2\n- run --token hunter2",
		"config: |\n  [db]\n  password = hunter2",
		"header: Bearer hunter2hunter2",
		"pem: |\n  -----BEGIN RSA PRIVATE KEY-----\n  hunter2\n  -----END RSA PRIVATE KEY-----",
		"x: ghp_hunter2hunter2hunter2hunter2",
		"x: QmFzZTY0hunter2RW5jb2RlZFNlY3JldFZhbHVl",
	} {
		got := YAML(text)
		if strings.Contains(got, "hunter2") || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestWhatAReviewerNeedsStays(t *testing.T) {
	const text = `kind: HelmRelease
spec:
  chart:
    git: ssh://git@example.com/charts
    ref: 0123456789abcdef0123456789abcdef01234567
    secretRef:
      name: deploy-key
  valueFileSecrets:
  - name: first
  valuesFrom:
  - secretKeyRef: {name: login, key: values.yaml}
  - kind: Secret
    name: login
    valuesKey: site.yaml
  values:
    existingSecret: db
    persistence:
      data: 10Gi
    usePassword: true
    password: ""
    url: https://example.com:8443/a/b@c
    env:
    - name: COLOUR
      value: blue
    - name: API_TOKEN
      valueFrom: {}
    - value: red
      name: OTHER
`
	if got := YAML(text); got != text {
		t.Errorf("got\n%s", got)
	}
}

func TestDiffMasksContextThatStartsInASecret(t *testing.T) {
	const secret = "privateKey: |\n  a\n  b\n  c\n  d\n  hunter2\n"
	want := "@@ -4,4 +4,4 @@\n   ***\n   ***\n   ***\n-wait: 1\n+wait: 2\n"
	if got := Diff(secret+"wait: 1\n", secret+"wait: 2\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}
