package credentials

import (
	"bytes"
	"fmt"
	"os"
)

const secretVariable = "SLUICE_SECRET"

// Secret returns the shared secret in the file at path, or in $SLUICE_SECRET when path is empty, without the white
// space around it. It returns nil when neither is given. A blank secret is an error, since accepting it would turn
// authentication off unnoticed.
func Secret(path string) ([]byte, error) {
	source, secret := "$"+secretVariable, []byte(os.Getenv(secretVariable))
	if path != "" {
		var err error
		if secret, err = readFile(path); err != nil {
			return nil, fmt.Errorf("secret file: %w", err)
		}
		source = path
	} else if len(secret) == 0 {
		return nil, nil
	}
	if secret = bytes.TrimSpace(secret); len(secret) == 0 {
		return nil, fmt.Errorf("the secret in %s is blank", source)
	}
	return secret, nil
}
