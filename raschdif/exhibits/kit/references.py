"""The publications that the methods come from. A methods sentence that cites one puts it in the reference list."""

from dataclasses import dataclass

from raschdif.document import Rich, Span


@dataclass(frozen=True)
class Work:
    """A publication, in APA style."""

    cited_as: str
    authors: str
    year: int
    source: str

    @property
    def entry(self) -> str:
        return f"{self.authors} ({self.year}). {self.source}"


def cite(*works: Work) -> Rich:
    """As " (Rasch, 1960)", with the space before it."""
    text = "; ".join(f"{work.cited_as}, {work.year}" for work in works)
    return Rich((Span(f" ({text})", cites=tuple(work.entry for work in works)),))


def year_of(work: Work) -> Rich:
    """As " (1988)", to follow the author's name."""
    return Rich((Span(f" ({work.year})", cites=(work.entry,)),))


ANDERSEN = Work(
    "Andersen", "Andersen, E. B.", 1973, "A goodness of fit test for the Rasch model. Psychometrika, 38, 123–140."
)
ANDRICH = Work(
    "Andrich", "Andrich, D.", 1978, "A rating formulation for ordered response categories. Psychometrika, 43, 561–573."
)
BELL_MCCAFFREY = Work(
    "Bell & McCaffrey",
    "Bell, R. M., & McCaffrey, D. F.",
    2002,
    "Bias reduction in standard errors for linear regression with multi-stage samples. "
    "Survey Methodology, 28, 169–181.",
)
BENTLER = Work(
    "Bentler",
    "Bentler, P. M.",
    1990,
    "Comparative fit indexes in structural models. Psychological Bulletin, 107, 238–246.",
)
BINDER = Work(
    "Binder",
    "Binder, D. A.",
    1983,
    "On the variances of asymptotically normal estimators from complex surveys. "
    "International Statistical Review, 51, 279–292.",
)
BIRNBAUM = Work(
    "Birnbaum",
    "Birnbaum, A.",
    1968,
    "Some latent trait models and their use in inferring an examinee's ability. "
    "In F. M. Lord & M. R. Novick (Eds.), Statistical theories of mental test scores. Addison-Wesley.",
)
BULLOCK = Work(
    "Bullock et al.",
    "Bullock, W., Imai, K., & Shapiro, J. N.",
    2011,
    "Statistical analysis of endorsement experiments: Measuring support for militant groups in Pakistan. "
    "Political Analysis, 19, 363–384.",
)
CAI_MONROE = Work(
    "Cai & Monroe",
    "Cai, L., & Monroe, S.",
    2014,
    "A new statistic for evaluating item response theory models for ordinal data (CRESST Report 839). "
    "University of California, Los Angeles.",
)
CHANDLER_BATE = Work(
    "Chandler & Bate",
    "Chandler, R. E., & Bate, S.",
    2007,
    "Inference for clustered data using the independence loglikelihood. Biometrika, 94, 167–183.",
)
CHRISTENSEN = Work(
    "Christensen et al.",
    "Christensen, K. B., Bjorner, J. B., Kreiner, S., & Petersen, J. H.",
    2002,
    "Testing unidimensionality in polytomous Rasch models. Psychometrika, 67, 563–574.",
)
CRONBACH = Work(
    "Cronbach",
    "Cronbach, L. J.",
    1951,
    "Coefficient alpha and the internal structure of tests. Psychometrika, 16, 297–334.",
)
DE_BOECK_WILSON = Work(
    "De Boeck & Wilson", "De Boeck, P., & Wilson, M. (Eds.).", 2004, "Explanatory item response models. Springer."
)
GIBBONS_HEDEKER = Work(
    "Gibbons & Hedeker",
    "Gibbons, R. D., & Hedeker, D. R.",
    1992,
    "Full-information item bi-factor analysis. Psychometrika, 57, 423–436.",
)
GLAS = Work(
    "Glas",
    "Glas, C. A. W.",
    1988,
    "The derivation of some tests for the Rasch model from the multinomial distribution. Psychometrika, 53, 525–546.",
)
HOLLAND_THAYER = Work(
    "Holland & Thayer",
    "Holland, P. W., & Thayer, D. T.",
    1988,
    "Differential item performance and the Mantel-Haenszel procedure. "
    "In H. Wainer & H. I. Braun (Eds.), Test validity (pp. 129–145). Erlbaum.",
)
HOLM = Work(
    "Holm",
    "Holm, S.",
    1979,
    "A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics, 6, 65–70.",
)
KNAPP_HARTUNG = Work(
    "Knapp & Hartung",
    "Knapp, G., & Hartung, J.",
    2003,
    "Improved tests for a random effects meta-regression with a single covariate. "
    "Statistics in Medicine, 22, 2693–2710.",
)
LORD_WINGERSKY = Work(
    "Lord & Wingersky",
    "Lord, F. M., & Wingersky, M. S.",
    1984,
    "Comparison of IRT true-score and equipercentile observed-score “equatings”. "
    "Applied Psychological Measurement, 8, 453–461.",
)
LUMLEY_SCOTT = Work(
    "Lumley & Scott",
    "Lumley, T., & Scott, A.",
    2015,
    "AIC and BIC for modeling with complex survey data. Journal of Survey Statistics and Methodology, 3, 1–18.",
)
MASTERS = Work(
    "Masters", "Masters, G. N.", 1982, "A Rasch model for partial credit scoring. Psychometrika, 47, 149–174."
)
MAYDEU_OLIVARES_JOE = Work(
    "Maydeu-Olivares & Joe",
    "Maydeu-Olivares, A., & Joe, H.",
    2006,
    "Limited information goodness-of-fit testing in multidimensional contingency tables. Psychometrika, 71, 713–732.",
)
MCDONALD = Work("McDonald", "McDonald, R. P.", 1999, "Test theory: A unified treatment. Erlbaum.")
MEREDITH = Work(
    "Meredith",
    "Meredith, W.",
    1993,
    "Measurement invariance, factor analysis and factorial invariance. Psychometrika, 58, 525–543.",
)
MISLEVY = Work(
    "Mislevy",
    "Mislevy, R. J.",
    1991,
    "Randomization-based inference about latent variables from complex samples. Psychometrika, 56, 177–196.",
)
MURAKI = Work(
    "Muraki",
    "Muraki, E.",
    1992,
    "A generalized partial credit model: Application of an EM algorithm. "
    "Applied Psychological Measurement, 16, 159–176.",
)
RAO_AND_SCOTT = Work(
    "Rao & Scott",
    "Rao, J. N. K., & Scott, A. J.",
    1984,
    "On chi-squared tests for multiway contingency tables with cell proportions estimated from survey data. "
    "The Annals of Statistics, 12, 46–60.",
)
RASCH = Work(
    "Rasch",
    "Rasch, G.",
    1960,
    "Probabilistic models for some intelligence and attainment tests. Danish Institute for Educational Research.",
)
SAMEJIMA = Work(
    "Samejima",
    "Samejima, F.",
    1969,
    "Estimation of latent ability using a response pattern of graded scores. Psychometrika Monograph, 17.",
)
SWAMINATHAN_ROGERS = Work(
    "Swaminathan & Rogers",
    "Swaminathan, H., & Rogers, H. J.",
    1990,
    "Detecting differential item functioning using logistic regression procedures. "
    "Journal of Educational Measurement, 27, 361–370.",
)
WARM = Work(
    "Warm",
    "Warm, T. A.",
    1989,
    "Weighted likelihood estimation of ability in item response theory. Psychometrika, 54, 427–450.",
)
YEN = Work(
    "Yen",
    "Yen, W. M.",
    1984,
    "Effects of local item dependence on the fit and equating performance of the three-parameter logistic model. "
    "Applied Psychological Measurement, 8, 125–145.",
)

OUR_RAO_SCOTT = (
    "The correction for the design is Rao and Scott's"
    + year_of(RAO_AND_SCOTT)
    + ", with two constants of our own, tuned by simulation, that make it more cautious where sampling units are few."
)
MODEL_SOURCES = {"rasch": RASCH, "partial_credit": MASTERS, "rating_scale": ANDRICH}
