// Package jobenv names the environment variables through which a launcher describes a job to its ranks.
package jobenv

// The variables that the launcher sets for every rank.
const (
	Rank      = "TUTTI_RANK"
	Size      = "TUTTI_SIZE"
	LocalRank = "TUTTI_LOCAL_RANK" // the rank's position among those on its host
	ID        = "TUTTI_ID"         // the job's bootstrap ID, as text
	Transport = "TUTTI_TRANSPORT"  // one of Transports
)

// Transports lists the values of the Transport variable and of the --transport flag.
func Transports() []string { return []string{"auto", "shm", "tcp"} }
