{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | From a plan's resolved request to the client's typed specs.
module Resolved (resolvedRequest) where

import Data.Aeson
import Data.Aeson.Types (Parser, explicitParseField, explicitParseFieldMaybe, listParser)
import Data.Complex (Complex ((:+)))
import Data.Foldable (asum)
import Data.List (stripPrefix)
import qualified Tensorwell as T
import Text.Read (readMaybe)

resolvedRequest :: Value -> Parser T.Request
resolvedRequest = withObject "request" $ \o ->
  T.Request
    <$> explicitParseField (listParser spec) o "tensors"
    <*> explicitParseFieldMaybe integer o "seed"
    <*> (rng =<< o .:? "rng" .!= "torch")
    <*> (device =<< o .:? "device" .!= "default")
    <*> o .:? "metadata" .!= mempty

rng :: String -> Parser T.Rng
rng = \case
  "torch" -> pure T.Torch
  "portable" -> pure T.Portable
  other -> fail ("unknown rng " <> other)

device :: String -> Parser T.Device
device = \case
  "default" -> pure T.DefaultDevice
  "cuda_if_available" -> pure T.CudaIfAvailable
  "cpu" -> pure T.Cpu
  "cuda" -> pure T.Cuda
  other -> T.CudaIndex <$> known "device" (readMaybe =<< stripPrefix "cuda:" other)

spec :: Value -> Parser T.TensorSpec
spec = withObject "tensor" $ \o ->
  T.TensorSpec
    <$> o .: "name"
    <*> op o
    <*> (traverse (known "dtype" . T.dtypeNamed) =<< o .:? "dtype")
    <*> (traverse split =<< o .:? "split")
    <*> (traverse quantization =<< o .:? "quantization")
  where
    quantization o = T.Quantization <$> explicitParseField double o "scale" <*> o .:? "zero_point" .!= 0

op :: Object -> Parser T.Op
op o =
  o .: "op" >>= \case
    "zeros" -> T.Zeros <$> shape
    "ones" -> T.Ones <$> shape
    "empty" -> T.Empty <$> shape
    "full" -> T.Full <$> shape <*> needed scalar "fill_value"
    "values" -> T.Values <$> needed (listParser scalar) "values" <*> reshape
    "arange" -> T.Arange <$> orElse 0 number "start" <*> needed number "end" <*> orElse 1 number "step" <*> reshape
    "linspace" -> T.Linspace <$> needed number "start" <*> needed number "end" <*> o .: "steps" <*> reshape
    "eye" -> o .: "n" >>= \n -> T.Eye n <$> o .:? "m" .!= n
    "tril" -> triangle T.Tril
    "triu" -> triangle T.Triu
    "rand" -> T.Rand <$> shape <*> orElse 0 number "low" <*> orElse 1 number "high" <*> seed
    "randn" -> T.Randn <$> shape <*> orElse 0 number "mean" <*> orElse 1 number "std" <*> seed
    "randint" -> T.Randint <$> shape <*> orElse 0 integer "low" <*> needed integer "high" <*> seed
    "randperm" -> T.Randperm <$> o .: "n" <*> reshape <*> seed
    other -> fail ("unknown op " <> other)
  where
    needed parser = explicitParseField parser o
    orElse fallback parser key = explicitParseFieldMaybe parser o key .!= fallback
    shape = o .: "shape"
    reshape = o .:? "shape"
    seed = explicitParseFieldMaybe integer o "seed"
    triangle side = side <$> shape <*> o .:? "diagonal" .!= 0 <*> orElse 1 scalar "fill_value"

split :: Object -> Parser T.Split
split o = T.Split <$> asum ways <*> o .:? "dim" .!= 0 <*> o .:? "take"
  where
    ways =
      [ T.Size <$> o .: "size",
        T.Sections <$> o .: "sections",
        T.Indices <$> o .: "indices",
        T.Lengths <$> o .: "lengths",
        T.Chunks <$> o .: "chunks"
      ]

scalar :: Value -> Parser T.Scalar
scalar (Object o) = T.Complex <$> ((:+) <$> explicitParseField double o "re" <*> explicitParseField double o "im")
scalar value = T.Real <$> number value

number :: Value -> Parser T.Number
number value = asum [T.Whole <$> integer value, T.Decimal <$> double value]

integer :: Value -> Parser Integer
integer value = known "integer" . readMaybe =<< parseJSON value

double :: Value -> Parser Double
double value =
  parseJSON value >>= \case
    "nan" -> pure (0 / 0)
    "inf" -> pure (1 / 0)
    "-inf" -> pure (-1 / 0)
    text -> known "number" (readMaybe (readable text))
  where
    -- A decimal past 2^53 comes back as it was typed, and Haskell reads neither "+1.", ".1" nor "1.e2".
    readable ('+' : text) = readable text
    readable ('-' : text) = '-' : readable text
    readable text = case break (== 'e') text of
      (digits, power) -> '0' : digits <> ['0' | '.' `elem` digits] <> power

known :: String -> Maybe a -> Parser a
known what = maybe (fail ("not a valid " <> what)) pure
