package kernel

func fastestTable() (*table, string) { return portableTable(), "portable" }
