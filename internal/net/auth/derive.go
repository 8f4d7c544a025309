package auth

import (
	"crypto/hmac"
	"crypto/sha256"
)

// Derive returns a key for one purpose and optional data. The key reveals nothing about the secret.
func Derive(secret []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose))
	mac.Write(data)
	return mac.Sum(nil)
}
