"""Why a launch is hung: facts first, then rules, then wording."""
