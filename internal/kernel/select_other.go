//go:build !amd64 || noasm

package kernel

func fastestTable() (*table, string) { return portableTable(), "portable" }
