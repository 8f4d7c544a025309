package discover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// A rank's children inherit its variables, and would take its place and its job's settings. So the variable [jobenv.Claims]
// lists what is spoken for, in words of the form WHAT/JOB/PID. WHAT is a digest of some variables, so that a claim lapses
// when somebody sets them anew. They are there for the ranks of the job with that digest, and for the process with that ID.

// nobody stands in a claim for the job or the process, if there is none.
const nobody = "-"

// jobSettings belong to one job, whoever has set them.
var jobSettings = []string{
	jobenv.Profile, jobenv.Timeline, jobenv.LauncherCollects, jobenv.Tuning, jobenv.TuningText, jobenv.Join, jobenv.JoinAddr, jobenv.MinRanks,
}

func digest(env jobenv.Env, names ...string) string {
	hash := sha256.New()
	for _, name := range names {
		fmt.Fprintf(hash, "%s=%q ", name, env(name))
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

func (l launcher) job(env jobenv.Env) string {
	return digest(env, slices.Concat(l.identity, []string{l.size})...)
}

func (l launcher) place(env jobenv.Env) string {
	return digest(env, slices.Concat(l.identity, []string{l.rank, l.size, jobenv.Join, jobenv.Job})...)
}

// claimedByOther reports whether what is spoken for, and neither for this process nor for its job, which may be "".
func claimedByOther(env jobenv.Env, what, job string) bool {
	return slices.ContainsFunc(strings.Fields(env(jobenv.Claims)), func(claim string) bool {
		owners, found := strings.CutPrefix(claim, what+"/")
		ownerJob, ownerPID, _ := strings.Cut(owners, "/")
		return found && ownerJob != job && ownerPID != ownPID()
	})
}

// settingsOf returns env without the settings that belong to another job than the given one.
func settingsOf(env jobenv.Env, job string) jobenv.Env {
	return func(name string) string {
		if claimedByOther(env, digest(env, name), job) {
			return ""
		}
		return env(name)
	}
}

// newcomerEnv keeps all settings, since a rank may start a newcomer for its own job. That does not get the rank's number,
// or the launcher would take the rank for one that waits to join.
func newcomerEnv(env jobenv.Env) jobenv.Env {
	if claimedByOther(env, launchers[0].place(without(env, jobenv.Join)), "") {
		return without(env, jobenv.Rank)
	}
	return env
}

func without(env jobenv.Env, hidden string) jobenv.Env {
	return func(name string) string {
		if name == hidden {
			return ""
		}
		return env(name)
	}
}

// OfOuterJob reports whether a variable is a setting of the job that this process runs in, and so not for one that it starts.
func OfOuterJob(env jobenv.Env, name string) bool { return claimedByOther(env, digest(env, name), "") }

// claims returns those for a rank that l has started: on settings, and on the places that launchers give.
// With no process ID, its own place is left for its programs to claim.
func (l launcher) claims(env jobenv.Env, settings []string, pid string) (claims []string) {
	for _, other := range launchers {
		if other.started(env) && (other.name != l.name || pid != nobody) {
			claims = append(claims, other.place(env)+"/"+nobody+"/"+pid)
		}
	}
	for _, name := range slices.Concat(jobSettings, settings) {
		if env(name) != "" {
			claims = append(claims, digest(env, name)+"/"+l.job(env)+"/"+pid)
		}
	}
	return claims
}

func joinClaims(claims []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(claims))), " ")
}

// LauncherClaims returns the value of [jobenv.Claims] for a rank of tutti run that has env, of which it has set the named settings.
func LauncherClaims(env jobenv.Env, settings []string) string {
	return joinClaims(launchers[0].claims(env, settings, nobody))
}

// Enter claims this process's place and its job's settings, so that the children which it starts from now on do not take them.
// It returns env without the settings of any job that the process only runs within.
func Enter(env jobenv.Env) jobenv.Env {
	e, err := choose(env, ownLineage)
	if err != nil || e.launcher.name == "" { // [Find] reports the error
		return e.env
	}
	claims := e.launcher.claims(env, nil, ownPID())
	_ = os.Setenv(jobenv.Claims, joinClaims(append(claims, strings.Fields(env(jobenv.Claims))...))) // the name and value are valid
	return e.env
}

func ownPID() string { return strconv.Itoa(os.Getpid()) }
