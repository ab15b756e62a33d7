"""Which applications training may use. The test applications are never trained or tuned on."""

TRAIN = ("trac", "fossil", "mediawiki", "wagtail", "oscar", "helpdesk", "phpliteadmin")
VALIDATION = ("shaarli",)  # selects checkpoints and settings, and supplies no gradient
TEST = ("roundup", "dokuwiki", "ihatemoney")
APPLICATION_NAMES = (*TRAIN, *VALIDATION, *TEST)
