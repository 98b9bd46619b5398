{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | Single values, as a resolved request writes them.
module Literals (scalars, scalar, number, integer, double, dtype, base64, known) where

import Data.Aeson
import Data.Aeson.Types (Parser, explicitParseField, listParser)
import Data.ByteString (ByteString)
import qualified Data.ByteString.Base64 as Base64
import Data.Complex (Complex ((:+)))
import Data.Foldable (asum)
import Data.Text.Encoding (encodeUtf8)
import qualified Tensorwell as T
import Text.Read (readMaybe)

scalars :: Value -> Parser [T.Scalar]
scalars = listParser scalar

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
    -- A decimal past 2^53 keeps the caller's spelling, and Haskell cannot read "+1.", ".1" or "1.e2".
    readable ('+' : text) = readable text
    readable ('-' : text) = '-' : readable text
    readable text = case break (== 'e') text of
      (digits, power) -> '0' : digits <> ['0' | '.' `elem` digits] <> power

dtype :: Value -> Parser T.DType
dtype = withText "dtype" (known "dtype" . T.dtypeNamed)

base64 :: Value -> Parser ByteString
base64 = withText "base64" (either fail pure . Base64.decode . encodeUtf8)

known :: String -> Maybe a -> Parser a
known what = maybe (fail ("not a valid " <> what)) pure
