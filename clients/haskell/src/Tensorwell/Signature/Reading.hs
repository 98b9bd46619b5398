{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | A signature file. Whatever the types cannot hold is an error, so that nothing is dropped.
module Tensorwell.Signature.Reading (readSignature, decodeSignature) where

import Control.Monad (when)
import Data.Aeson
import qualified Data.Aeson.Key as Key
import qualified Data.Aeson.KeyMap as KeyMap
import Data.Aeson.Types (JSONPathElement (Index), Parser, explicitParseField, explicitParseFieldMaybe, parseEither)
import Data.Bifunctor (first)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.Char (isAlpha)
import Data.Foldable (for_, toList)
import Data.List (intercalate, (\\))
import Data.Map.Strict (Map)
import Data.Maybe (fromMaybe)
import Data.Text (Text)
import qualified Data.Text as Text
import Data.Text.Encoding (encodeUtf8)
import Tensorwell.DType (DType)
import Tensorwell.Error (TensorwellError (MalformedFile), orThrow)
import Tensorwell.Header (jsonObject)
import Tensorwell.Number (Number (..))
import Tensorwell.Signature.Model
import Tensorwell.Spellings (dtypeSpelled)

-- | Read a signature file, such as @tensorwell signature@ prints.
readSignature :: FilePath -> IO Signature
readSignature path = orThrow . decodeSignature =<< Bytes.readFile path

-- | Read a signature file's bytes. An unknown field, dtype or version is a 'MalformedFile'.
decodeSignature :: ByteString -> Either TensorwellError Signature
decodeSignature bytes = first MalformedFile $ do
  fields <- jsonObject "the signature" (fromMaybe bytes (Bytes.stripPrefix "\xEF\xBB\xBF" bytes))
  first (Text.pack . ("this is not a valid signature. " <>)) (parseEither file fields)

file :: Object -> Parser Signature
file o = do
  -- The version comes first, since a later one would explain any unknown field.
  version <- explicitParseFieldMaybe integer o "version" .!= 1
  when (version /= 1) $ fail ("this release reads version 1, not " <> show version)
  only ["$schema", "version", "dims", "tensors"] o
  Signature <$> explicitParseField (listOf oneTensor) o "tensors" <*> explicitParseFieldMaybe ranges o "dims" .!= mempty

oneTensor :: Value -> Parser TensorSignature
oneTensor = withObject "a tensor" $ \o -> do
  only ["name", "dtype", "shape", "min", "max", "optional"] o
  TensorSignature
    <$> o .: "name"
    <*> explicitParseField dtype o "dtype"
    <*> explicitParseField (listOf oneLength) o "shape"
    <*> explicitParseFieldMaybe number o "min"
    <*> explicitParseFieldMaybe number o "max"
    <*> o .:? "optional" .!= False

dtype :: Value -> Parser DType
dtype = withText "a dtype" $ \spelling ->
  maybe (fail ("unknown dtype " <> show spelling <> "; `tensorwell dtypes` lists them")) pure (dtypeSpelled spelling)

oneLength :: Value -> Parser Length
oneLength Null = pure AnyLength
oneLength (String name) | Text.any isAlpha name = pure (Named (Text.strip name))
oneLength value =
  integer value >>= \case
    -1 -> pure AnyLength
    count | count >= 0 -> pure (Fixed count)
    count -> fail ("a length is at least 0, or -1 for any, not " <> show count)

ranges :: Value -> Parser (Map Text LengthRange)
ranges = withObject "named lengths" (traverse range . KeyMap.toMapText)
  where
    range = withObject "a range" $ \o -> do
      only ["min", "max"] o
      LengthRange <$> explicitParseFieldMaybe integer o "min" <*> explicitParseFieldMaybe integer o "max"

integer :: Value -> Parser Int
integer value = parseJSON =<< unquoted value

-- | A 64-bit integer is read exactly, however it is written.
number :: Value -> Parser Number
number value = do
  literal <- unquoted value
  parseJSON literal >>= \case
    rounded
      | isInfinite rounded -> fail "this number overflows a double"
      | abs rounded > 2 ^ (64 :: Int) -> pure (Decimal rounded)
      | abs rounded >= 2 ^ floatDigits rounded -> Whole <$> parseJSON literal
      | rounded == fromInteger (truncate rounded) -> pure (Whole (truncate rounded))
      | otherwise -> pure (Decimal rounded)

-- | A number, which may be written as a string.
unquoted :: Value -> Parser Value
unquoted (String text) = case decodeStrict' (encodeUtf8 text) of
  Just literal@(Number _) -> pure literal
  _ -> fail ("expected a finite number, not " <> show text)
unquoted value = withScientific "a number" (pure . Number) value

listOf :: (Value -> Parser a) -> Value -> Parser [a]
listOf item = withArray "a list" $ \items ->
  sequence [item value <?> Index index | (index, value) <- zip [0 ..] (toList items)]

only :: [Key] -> Object -> Parser ()
only fields o = for_ (KeyMap.keys o \\ fields) $ \name ->
  fail ("unknown field " <> show name <> "; the fields here are " <> intercalate ", " (map Key.toString fields))
