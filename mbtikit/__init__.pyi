from . import datasets as datasets
from . import evaluation as evaluation
from . import inspection as inspection
from . import metrics as metrics
from . import recipes as recipes
from ._core.mbti import TRAITS as TRAITS
from ._core.mbti import TYPES as TYPES
from ._core.saving import load as load
from ._core.saving import save as save
from .classical._mbti import MBTIClassifier as MBTIClassifier
from .classical._naive_bayes import NaiveBayesClassifier as NaiveBayesClassifier
from .classical._sgd import BagOfWordsSGDClassifier as BagOfWordsSGDClassifier
from .classical._subword_logistic import SubwordLogisticClassifier as SubwordLogisticClassifier
from .classical._svm import TfidfSVMClassifier as TfidfSVMClassifier
from .classical._trait_regressor import TraitRegressor as TraitRegressor
from .classical._xgboost import TfidfXGBClassifier as TfidfXGBClassifier
from .meta._multitrait import MultiTraitWrapper as MultiTraitWrapper
from .neural._concat import TransformerConcatClassifier as TransformerConcatClassifier
from .neural._hierarchical import HierarchicalGRUClassifier as HierarchicalGRUClassifier
from .neural._lstm import LSTMClassifier as LSTMClassifier
from .neural._post_encoder import PostEncoder as PostEncoder
from .neural._transformer_md import TransformerMDClassifier as TransformerMDClassifier
from .text._embedder import SubwordEmbedder as SubwordEmbedder
from .text._normalizer import PostNormalizer as PostNormalizer
from .text._type_masker import TypeMasker as TypeMasker
from .text._vectorizer import PostVectorizer as PostVectorizer

__version__: str
__all__: list[str]
